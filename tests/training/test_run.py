import shutil

import pytest

from dartide_core.spec import DartideError, read_manifest
from dartide_training.run import train


def test_every_stage_leaves_a_sheet_and_the_model_knows_the_library(tiny_model):
    sheets = {path.stem for path in tiny_model.with_name("tiny.work").glob("*.png")}
    assert sheets >= {
        "fit",
        "bake",
        "poses",
        "decoder",
        "features",
        "motion",
        "texture",
        "upscaler",
    }
    assert read_manifest(tiny_model).variants == {
        "grazer": ("horned", "plain"),
        "rooter": ("stout",),
    }


def test_a_second_run_resumes_from_the_work_folder_to_the_same_model(
    library, tiny_model, tmp_path, capfd
):
    shutil.copytree(tiny_model.with_name("tiny.work"), tmp_path / "again.work")
    train(library, tmp_path / "again", "tiny")
    assert "fit:" not in capfd.readouterr().err
    again, first = (read_manifest(folder) for folder in (tmp_path / "again", tiny_model))
    assert again.id == first.id


def test_an_existing_model_is_never_overwritten(library, tiny_model):
    before = read_manifest(tiny_model)
    with pytest.raises(DartideError, match="already exists"):
        train(library, tiny_model, "tiny")
    assert read_manifest(tiny_model) == before
