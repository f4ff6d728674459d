"""Needs Node and `npm ci` in this folder. A missing tool is a failure."""

import dartide
from benchmarks.outside import validate


def test_files_with_morph_targets_have_no_validator_error_or_warning(tiny_model, tmp_path):
    model = dartide.Model(tiny_model)
    options = [{}, {"atlas": "unique", "height": 3}, {"lods": [1500, 600]}]
    requests = [{"species": model.manifest.species[0], "seed": 1} | each for each in options]
    dartide.save(model.generate(requests, morphs=["shape_pc1", "shape_pc2"]), tmp_path)

    assert list(validate(tmp_path).values()) == [[]] * 4
