"""The scripts behind the docs' figures and picture, on the tiny model."""

import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from toy import egg, marker

from benchmarks import cuda, interfaces, picture, quality, speed, stages
from benchmarks.harness import fresh, herd
from benchmarks.serving import dartide_server, peak_bytes
from benchmarks.validity import validity
from dartide_core.gltf.writer import GlbWriter
from dartide_core.mesh.body import Clip
from dartide_core.mesh.coat import CoatFile
from dartide_core.pipelines import Generator
from dartide_core.spec import read_manifest


@pytest.fixture
def script(tiny_model, monkeypatch, capsys):
    def run(module, *arguments):
        monkeypatch.setattr(sys, "argv", ["", "--model", *map(str, [tiny_model, *arguments])])
        return module.main(), capsys.readouterr().out

    return run


def write_egg(path, template, body, lift=0):
    still = np.tile(np.float32([0, 0, 0, 1]), (len(body.joints), 1))
    clips = [Clip.held("pose", still, np.float32([0, lift, 0]))]
    coat = CoatFile.encode(marker(), "png")
    path.write_bytes(GlbWriter(template).write("egg", body, coat, clips, {}))


def test_validity_finds_what_the_validator_lets_pass(tmp_path, capsys):
    template, body = egg()
    write_egg(tmp_path / "sound.glb", template, body)
    assert validity(tmp_path)

    write_egg(tmp_path / "floats.glb", template, body, lift=0.01)
    write_egg(
        tmp_path / "open.glb", replace(template, corner_faces=template.corner_faces[1:]), body
    )
    write_egg(tmp_path / "other.glb", *egg(joints=6))
    assert not validity(tmp_path)

    output = capsys.readouterr().out
    assert "met    4 of 4 have no validator error" in output
    assert "floats.glb: off the ground posed\n" in output
    assert "open.glb: not closed at rest, not closed posed\n" in output
    assert "MISSED distinct skeletons: 2" in output


def test_quality_fails_exactly_when_it_reports_a_miss(script, tiny_model):
    met, output = script(quality, "--crowds", 1)

    assert met == ("MISSED" not in output)
    assert output.count("least in shape") == output.count("least in coat") == 2
    assert all(f"| {species} from " in output for species in read_manifest(tiny_model).species)


@pytest.mark.parametrize(("scale", "plausible"), [(1, True), (2, False), (0.5, False)])
def test_a_copy_of_an_original_is_at_no_distance_from_it(tiny_model, capsys, scale, plausible):
    generator = Generator(tiny_model)
    names = generator.manifest.names
    animals = generator.generate(fresh(generator.manifest, s, 1, variant=v)[0] for s, v in names)
    library = SimpleNamespace(
        names=names,
        vertices=np.stack([animal.body.vertices for animal in animals]) * scale,
        coats=np.stack([animal.coat for animal in reversed(animals)]),
        coat_body=np.arange(len(names))[::-1],
    )

    assert quality.likeness({names[-1][0]: animals[-1:]}, library) == plausible
    assert capsys.readouterr().out.count("0.00 (0.00)") == 2


def test_quality_writes_animals_for_drawing(script, tiny_model, tmp_path):
    script(quality, "--write", tmp_path, "--seeds", 2)

    written = sorted(path.stem.rpartition("-")[0] for path in tmp_path.glob("*.glb"))
    assert written == sorted(read_manifest(tiny_model).species * 2)


def test_every_stage_of_the_speed_table_is_reached(tiny_model):
    generator = Generator(tiny_model, "cpu", cache=False)
    recipes = herd(generator.manifest, 1)

    assert min(stages.by_stage(generator, recipes, stages.core_seconds).values()) > 0
    assert stages.by_stage(generator, recipes, stages.operations)["G_texture"] > 0


def test_the_gpu_check_finds_no_difference_between_the_cpu_and_itself(script):
    sizes = "--many", 3, "--some", 2, "--repeats", 1
    _, output = script(cuda, "--device", "cpu", "--exporters", 0, *sizes)

    assert "met    vertices within 0.000%" in output
    assert "met    texels" in output


def test_only_the_worker_has_the_memory_of_a_process_with_torch_loaded(tiny_model):
    with dartide_server(tiny_model) as (client, process):
        for count in 1, 2:
            interfaces.http(client, speed.requests(read_manifest(tiny_model), count))
        api, worker = peak_bytes(process)

    assert api < 150e6 < worker


def test_the_picture_is_a_small_jpeg_with_animals_on_a_plain_ground(script, tmp_path):
    path = tmp_path / "animals.jpg"
    script(picture, "--samples", 2, "--rows", 1, "-o", path)

    with Image.open(path) as image:
        assert (image.format, image.width) == ("JPEG", picture.WIDTH)
        pixels = np.asarray(image, int)
    assert path.stat().st_size < 300_000
    assert pixels[-1, -1].min() > 180
    assert 0.05 < (np.abs(pixels - pixels[-1, -1]).max(axis=2) > 30).mean() < 0.9
