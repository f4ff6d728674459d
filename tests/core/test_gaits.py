"""Motion on the bundled model's real proportions, from its smallest legs to its longest."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import dartide
from benchmarks.footing import measure_gait, misses, slip
from dartide_core.mesh.skinning import skin
from dartide_core.motion.legs import leg_joints
from dartide_core.motion.planting import plant_pose
from dartide_core.pipelines import Generator
from dartide_core.spec import Request, resolve

SPECIES = ["fox", "hippo", "elephant", "giraffe"]


@pytest.fixture(scope="module")
def generator():
    return Generator()


def recipes(generator, species, **fields):
    return resolve(Request(species=species, seed=11, **fields), generator.manifest)


@pytest.mark.parametrize("species", SPECIES)
@pytest.mark.parametrize("lender", [None, "deer"])
def test_walk_and_run_close_and_keep_their_footing(generator, species, lender, tmp_path):
    asked = recipes(generator, species, motion={"species": lender or species})
    (path,) = dartide.save(generator.generate(asked), tmp_path)
    for clip in ("walk_loop", "run_loop"):
        assert misses(measure_gait(path, clip)) == {}


def test_the_slip_measure_sees_a_foot_that_is_dragged():
    planted, still = np.arange(10) < 6, np.zeros((10, 3))
    carried_back = np.outer(np.arange(10), [0, 0, -0.1])
    assert slip(still, planted, 1.0) == pytest.approx(0.5)
    assert slip(carried_back, planted, 1.0) == pytest.approx(0)


def test_motion_seeds_differ_in_carriage_and_in_stride(generator):
    asked = [recipes(generator, "wolf", motion={"seed": seed})[0] for seed in range(12)]
    walks = [clips[1] for clips in generator.motions(asked, generator.bodies(asked))]
    turns = torch.tensor(np.stack([walk.rotations for walk in walks])).flatten(1)
    assert torch.pdist(turns, torch.inf).median() > 0.09  # about 10 degrees at some joint
    assert np.log([walk.speed * walk.times[-1] for walk in walks]).std() > 0.08


@torch.inference_mode()
def test_the_tip_of_a_trunk_stays_off_the_ground(generator):
    asked, template = recipes(generator, "elephant", count=24), generator.model.template
    bodies = generator.bodies(asked)
    for row, clips in enumerate(generator.motions(asked, bodies)):
        rest = [a[row].expand(8, -1, -1) for a in (bodies.vertices, bodies.joints, bodies.weights)]
        for clip in clips:
            turns = torch.tensor(clip.rotations[:32:4])
            y = skin(*rest[:2], turns, rest[2], template.influences, template.parents)[..., 1]
            assert (y.amin(1).numpy() + clip.root[:32:4, 1]).min() > -0.005 * y.max()


@pytest.mark.parametrize("species", SPECIES)
@torch.inference_mode()
def test_a_pose_stands_on_front_and_hind_feet_even_when_sampled_askew(generator, species):
    template = generator.model.template
    bodies = generator.bodies(recipes(generator, species, count=4))
    askew = bodies.rotations.clone()
    askew[:, 1] = torch.tensor([0.05, 0, 0, 1]) / 1.00125
    rotations = plant_pose(replace(bodies, rotations=askew), template)
    tree = template.influences, template.parents
    y = skin(bodies.vertices, bodies.joints, rotations, bodies.weights, *tree)[..., 1]
    feet = [template.influences[:, 0] == leg[-1] for leg in leg_joints(template.joint_names)]
    soles = torch.stack([y[:, foot].amin(1) - y.amin(1) for foot in feet], dim=1)
    assert (soles.unflatten(1, (2, 2)).amin(2) < 0.01 * y.amax(1, keepdim=True)).all()


def last_frame(animal, name):
    clip, template = next(clip for clip in animal.clips if clip.name == name), animal.template
    body = animal.body.vertices, animal.body.joints, clip.rotations[-1], animal.body.weights
    posed = skin(*(torch.tensor(a)[None] for a in body), template.influences, template.parents)
    return posed[0].numpy() + clip.root[-1]


def test_a_dead_animal_lies_on_its_body_and_not_on_its_horn(generator):
    asked = recipes(generator, "cattle", variant="sanga_a", clips=["death"], count=4)
    for animal in generator.generate(asked):
        torso = np.isin(animal.template.influences[:, 0], [1, 2, 3])
        assert last_frame(animal, "death")[torso, 1].min() < 0.15
