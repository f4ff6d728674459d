"""The scripts behind the figures and pictures of docs/editing.md, on the tiny model."""

import sys

from PIL import Image

from benchmarks import directions, editing_figures
from dartide_core.spec import read_manifest


def test_the_benchmark_measures_every_direction_and_reports_a_miss(tiny_model, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["", "--model", str(tiny_model), "--count", "1"])

    assert not directions.main()  # Its G_texture is hardly trained.
    report = capsys.readouterr().out
    assert all(f"| {each.name} " in report for each in read_manifest(tiny_model).directions)
    assert "MISSED 0 for the coat" in report


def test_three_pictures_are_drawn(tiny_model, monkeypatch, tmp_path):
    first, second = read_manifest(tiny_model).species
    choices = ["--borrower", first, "--lender", second, "--sweeps", f"{first}:shape_pc1"]
    monkeypatch.setattr(
        sys, "argv", ["", "--model", str(tiny_model), *choices, "-o", str(tmp_path)]
    )

    assert editing_figures.main()
    assert [Image.open(path).size for path in tmp_path.glob("*.jpg")] == [(1100, 220)] * 3
