import pytest
import torch

from dartide_core.mesh.skinning import matrices, product, quaternions
from dartide_core.motion.footfall import GAITS, footfall
from dartide_core.motion.legs import BEND_SIGNS, Legs

FRONT = [[0.1, 0.9, 0.5], [0.12, 0.6, 0.4], [0.11, 0.33, 0.4], [0.11, 0.08, 0.41]]
HIND = [[0.1, 0.9, -0.5], [0.13, 0.6, -0.4], [0.12, 0.35, -0.52], [0.12, 0.08, -0.5]]


@pytest.mark.parametrize("seed", range(5))
def test_a_leg_reaches_its_target_with_both_knees_bent_their_own_way(seed):
    generator = torch.Generator().manual_seed(seed)
    joints = torch.tensor([FRONT, FRONT, HIND, HIND])
    joints[1::2, :, 0] *= -1
    spread = torch.tensor([0.1, 0.2, 0.5])
    targets = (torch.rand(1, 20, 4, 3, generator=generator) - 0.5) * spread + torch.tensor(
        [0, -0.65, 0]
    )
    flexion = torch.rand(1, 20, 4, 2, generator=generator)
    turns = matrices(Legs(joints[None, None]).solve(targets, flexion))
    frame, bones = torch.eye(3), []
    for turn, bone in zip(turns.unbind(3), joints.diff(dim=1).unbind(1), strict=True):
        frame = frame @ turn
        bones.append((frame @ bone[..., None])[..., 0])
    torch.testing.assert_close(sum(bones), targets, atol=1e-3, rtol=0)
    bends = torch.stack([torch.linalg.cross(bones[i], bones[i + 1])[..., 0] for i in (0, 1)], -1)
    assert (bends * torch.tensor(BEND_SIGNS) > -0.005).all()


@pytest.mark.parametrize("name", GAITS)
def test_whatever_the_sample_planted_feet_move_back_at_the_body_s_speed(name):
    ankles = torch.randn(6, 32, 4, 3, generator=torch.Generator().manual_seed(0))
    feet = footfall(GAITS[name], 0.2 * ankles, *torch.ones(2, 6, 1, 1))
    planted = (feet.lift == 0) & (feet.lift.roll(-1, 1) == 0)
    slip = feet.forward.roll(-1, 1) - feet.forward + feet.stride[:, None, None] / 32
    assert planted.sum(1).min() >= 7
    assert slip[planted].abs().max() < 1e-5


def test_the_quaternion_product_composes_rotations():
    a, b = quaternions(torch.randn(2, 9, 3, generator=torch.Generator().manual_seed(0)))
    torch.testing.assert_close(matrices(product(a, b)), matrices(a) @ matrices(b))
