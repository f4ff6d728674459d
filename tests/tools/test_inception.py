"""With the real weights, from the Hugging Face Hub."""

import io
import json
import subprocess
import sys

from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.torch import load_file

import dartide
from dartide.cli import main
from dartide_core.networks.inception import DEFAULT, Inception

ZEBRA = 340  # among ImageNet's classes


def test_the_features_suit_the_published_classifier():
    (zebra,) = dartide.generate("zebra", seed=0)
    picture = Image.open(io.BytesIO(zebra.thumbnail()))
    picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
    stored = load_file(hf_hub_download(DEFAULT, "model.safetensors"))

    (features,) = Inception()([picture.convert("RGB")])

    odds = (stored["fc.weight"] @ features + stored["fc.bias"]).softmax(0)
    assert odds[ZEBRA] > 0.5


def test_the_command_fits_a_library_and_measures_a_model(library, tiny_model, tmp_path):
    command = ["evaluate", library, "--model", tiny_model, "--samples", "2", "-o", tmp_path]
    done = subprocess.run([sys.executable, "-m", "dartide", *command], capture_output=True)

    assert done.returncode == 0, done.stderr.decode()
    (path,) = tmp_path.glob("*.json")
    report = json.loads(path.read_text())
    assert report["inception"] == DEFAULT
    assert report["sweep"][0]["renders"]["fid"] > 0
    assert path.with_suffix(".html").name in done.stdout.decode()


def test_the_command_measures_the_points_engine(tmp_path, capsys):
    for species in "pig", "fox":
        (tmp_path / "library" / species).mkdir(parents=True)
        (statue,) = dartide.generate(species, engine="points", seed=1)
        (tmp_path / "library" / species / "own.glb").write_bytes(statue.glb())
    options = "--engine", "points", "--samples", "3", "-o", str(tmp_path / "report")

    assert main(["evaluate", str(tmp_path / "library"), *options]) == 0

    report = json.loads(next((tmp_path / "report").glob("*.json")).read_text())
    assert report["psnr"]["whole"] > 28
    assert (report["renders"]["samples"], len(report["psnr_by_object"])) == (6, 2)
    assert report["renders"]["fid"] > 0
    assert "KID" in capsys.readouterr().out
