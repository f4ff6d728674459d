import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

from dartide_core.mesh.portrait import portrait
from dartide_core.spec import DartideError
from dartide_training.evaluation import run
from dartide_training.evaluation.ampcd import Ampcd
from dartide_training.evaluation.figures import Report
from dartide_training.evaluation.originals import Originals, on_atlas
from dartide_training.evaluation.report import page
from dartide_training.evaluation.run import evaluate


class Thumbnails:
    """In place of Inception, whose weights are a download: tests/tools has the real one."""

    def __init__(self, source, device="cpu"):
        self.source = source

    def __call__(self, pictures):
        return torch.tensor(np.stack([p.resize((4, 4)) for p in pictures])).flatten(1) / 255


@pytest.fixture
def measure(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr(run, "Inception", Thumbnails)

    def measure(prepared, **options):
        prepared.save(tmp_path / "set")
        text = evaluate(tmp_path / "set", tiny_model, tmp_path / "out", samples=2, **options)
        html, figures = (Path(line).read_text() for line in text.splitlines()[-2:])
        return json.loads(figures), html

    return measure


def test_the_report_has_every_figure_with_its_counts(measure, tiny_prepared):
    report, html = measure(tiny_prepared, guidance="3, 0")

    own, guided = report["sweep"]
    assert (own["guidance"], guided["guidance"]) == (0, 3)
    assert own["coats"]["fid"] != guided["coats"]["fid"]
    assert (own["shapes"]["samples"], own["coats"]["samples"]) == (4, 6)
    assert own["coats"]["originals"] == len(tiny_prepared.coats)
    grazer, rooter = (own["species"][name]["shapes"]["ampcd"] for name in ("grazer", "rooter"))
    assert own["shapes"]["ampcd"] == pytest.approx(2 / 3 * grazer + 1 / 3 * rooter)
    assert "not comparable with the thesis" in html
    assert f"{own['renders']['fid']:.1f}" in html
    assert re.findall(r'(?:src|href)="(.{10})', html) == ["data:image"] * 10

    hostile = Report(**report | {"credit": "<script>", "unmeasured": ["<script>"]})
    assert "<script>" not in page(hostile, {"<script>": [("<script>", Image.new("RGB", (1, 1)))]})


def test_another_library_scores_worse_and_gets_a_report_of_its_own(
    measure, tiny_prepared, tmp_path
):
    stretched = tiny_prepared.vertices * np.float32([1, 2, 1])
    other = replace(tiny_prepared, vertices=stretched, coats=255 - tiny_prepared.coats)

    own, foreign = (measure(each)[0]["sweep"][0] for each in (tiny_prepared, other))

    assert foreign["shapes"]["ampcd"] > 2 * own["shapes"]["ampcd"]
    assert foreign["coats"]["fid"] > own["coats"]["fid"]
    assert foreign["renders"]["fid"] > own["renders"]["fid"]
    assert len(list((tmp_path / "out").iterdir())) == 4


def test_species_that_one_side_lacks_are_named_and_one_coat_has_no_fid(measure, tiny_prepared):
    names = ("flier", "a"), ("flier", "b"), ("rooter", "unknown")
    report, html = measure(replace(tiny_prepared, names=names))
    assert report["unmeasured"] == ["flier", "grazer"]
    assert list(report["sweep"][0]["species"]) == ["rooter"]
    assert report["sweep"][0]["coats"]["fid"] is None
    assert "flier, grazer" in html


def test_the_library_scores_zero_against_itself(tiny_prepared):
    originals = Originals(tiny_prepared)
    horned, plain = originals.posed(0), originals.posed(1)
    assert originals.ampcd("grazer", torch.cat([plain, horned]) * 2).total < 1e-5
    assert originals.ampcd("grazer", plain).coverage > 1e-4
    assert originals.weighted({"grazer": Ampcd(3, 0), "rooter": Ampcd(0, 3)}) == (2, 1)


def test_coats_move_to_a_model_with_another_atlas(tiny_prepared):
    own = tiny_prepared.template
    turned = replace(own, corner_uv=own.corner_uv[:, ::-1])

    moved = on_atlas(tiny_prepared, turned, 64)

    before, after, unmoved = (
        np.asarray(portrait(template, tiny_prepared.vertices[0], coats[0], 96), float)
        for template, coats in [
            (own, tiny_prepared.coats),
            (moved.template, moved.coats),
            (turned, tiny_prepared.coats),
        ]
    )
    assert np.abs(after - before).mean() < np.abs(unmoved - before).mean() / 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"samples": 1}, "--samples should be from 2"),
        ({"guidance": "1,much"}, "--guidance 'much'"),
        ({"guidance": "nan"}, "--guidance 'nan'"),
        ({"library": Path("absent")}, "not a folder"),
        ({"library": Path("birds")}, "none of the model's species, which are grazer, rooter"),
        ({"library": Path("damaged")}, "prepared set in damaged is damaged"),
        ({"library": Path("damaged"), "landmarks": Path("marks.json")}, "drop --landmarks"),
        ({"model": Path("birds")}, "not a model folder"),
        ({"inception": "damaged/set.safetensors"}, "cannot load Inception v3 from damaged"),
        ({"inception": "other.safetensors"}, "not an Inception v3"),
    ],
)
def test_bad_input_is_named_before_any_work(
    library, tiny_model, tmp_path, monkeypatch, options, message
):
    monkeypatch.chdir(tmp_path)
    for file in Path("birds/hen/brown.glb"), Path("damaged/set.safetensors"):
        file.parent.mkdir(parents=True)
        file.write_bytes(b"nonsense")
    save_file({"weight": torch.zeros(1)}, "other.safetensors")
    with pytest.raises(DartideError, match=message) as raised:
        evaluate(**{"library": library, "model": tiny_model, "out": Path("out")} | options)
    assert "\n" not in str(raised.value)
    assert not Path("out").exists()
