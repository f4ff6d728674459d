"""Carries a library body's clips over to the shared joint tree, whatever its own bones are."""

import igl
import numpy as np
import torch
from scipy.spatial.transform import Rotation

from dartide_core.gltf.reader import Scene
from dartide_core.mesh.raster import Floats
from dartide_core.mesh.skinning import joint_transforms, quaternions
from dartide_core.motion.legs import leg_joints
from dartide_training.geometry.skeleton import NAMES, PARENTS, TAIL

UNSUITED = ("death", "attack", "run")  # to standing still in
FEET = [chain[-1] for chain in leg_joints(NAMES)]


def carry_clips(
    scene: Scene, vertices: Floats, weights: Floats
) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """Each joint's rotation in the world [T, K, 3, 3], and the path of the hips [T, 3], by clip.

    The source's skin moves the fitted vertices [V, 3], and each of our joints takes the rotation
    that best explains the vertices that it owns by weights [V, K].
    """
    starts = np.cumsum([0, *(len(surface.vertices) for surface in scene.surfaces)])
    faces = np.concatenate([s.faces + n for s, n in zip(scene.surfaces, starts, strict=False)])
    points, nodes, pulls = (
        np.concatenate([getattr(surface, field) for surface in scene.surfaces])
        for field in ("vertices", "nodes", "weights")
    )
    _, face, at = igl.point_mesh_squared_distance(vertices, points, faces)
    corners = faces[face]
    shares = igl.barycentric_coordinates(at, *(points[c] for c in corners.T))
    shares = np.nan_to_num(shares, nan=1 / 3).clip(1e-6, 1)
    source = np.zeros((len(vertices), len(scene.pivots)))
    np.add.at(
        source,
        (np.arange(len(at))[:, None, None], nodes[corners]),
        pulls[corners] * shares[..., None],
    )
    source /= source.sum(1, keepdims=True)

    owned = weights**3 / (weights**3).sum(0).clip(1e-12)
    offsets = owned[..., None] * (vertices[:, None] - owned.T @ vertices)  # [V, K, 3]
    carried = source[..., None] * np.pad(vertices, [(0, 0), (0, 1)], constant_values=1)[:, None]
    moments = np.tensordot(carried, offsets, (0, 0))  # [N, 4, K, 3]
    hips = np.tensordot(owned[:, NAMES.index("pelvis")], carried, 1)  # [N, 4]
    paths = {n: np.einsum("tnab,nb->ta", f[:, :, :3], hips) for n, f in scene.clips.items()}
    clips = {}
    for name, frames in scene.clips.items():
        u, _, vt = np.linalg.svd(
            np.einsum("tnab,nbkc->tkac", frames[:, :, :3], moments, optimize=True)
        )
        u[..., 2] *= np.linalg.det(u @ vt)[..., None]
        clips[name] = u @ vt
        clips[name][:, 0] = np.eye(3)
    return clips, paths


def to_local(world: Floats) -> Floats:  # [T, K, 3, 3] -> [T, K, 3] rotation vectors
    local = world[:, PARENTS.clip(0)].mT @ world
    result: Floats = (
        Rotation.from_matrix(local.reshape(-1, 3, 3)).as_rotvec().reshape(-1, len(NAMES), 3)
    )
    return result


def transforms(joints: Floats, poses: Floats) -> Floats:  # [K, 3], [T, K, 3] -> [T, K, 3, 4]
    rest = torch.from_numpy(joints).expand(len(poses), -1, -1)
    return joint_transforms(rest, quaternions(torch.from_numpy(poses)), PARENTS).numpy()


def moved(points: Floats, matrices: Floats) -> Floats:  # [..., 3], [..., 3, 4] -> [..., 3]
    result: Floats = (matrices[..., :3] * points[..., None, :]).sum(-1) + matrices[..., 3]
    return result


def calm_frames(clips: dict[str, Floats]) -> Floats:  # [T, K, 3, 3]
    calm = [
        frames[::3]
        for name, frames in clips.items()
        if not any(w in name.lower() for w in UNSUITED)
    ]
    return np.concatenate([*calm, np.tile(np.eye(3), (1, len(NAMES), 1, 1))])


def resting_tail(clips: dict[str, Floats], joints: Floats) -> Floats:  # [1, K, 3]
    """A pose that lowers a tail which was modelled straight out to where the clips carry it."""
    pose, tail = np.zeros((1, len(NAMES), 3)), [NAMES.index(name) for name in TAIL]
    pitch = np.median(to_local(calm_frames(clips))[:, tail, 0], axis=0)
    if pitch.sum() < -0.4:
        pose[0, tail, 0] = pitch
    tip = 2 * joints[tail[3]] - joints[tail[2]]
    clear = np.clip(tip[1], 0.17 * joints[tail[0], 1], 0.4 * joints[tail[0], 1])
    for _ in range(25):  # A long one curls up at the end rather than drag.
        if moved(tip, transforms(joints, pose)[0, tail[3]])[1] < clear - 1e-6:
            pose[0, tail[2:], 0] += 0.04
    return pose


def standing_poses(clips: dict[str, Floats], joints: Floats, height: float) -> Floats:  # [P, K, 3]
    """The calm frames in which the animal is upright on at least three feet, facing ahead."""
    poses = to_local(calm_frames(clips))
    poses[:, NAMES.index("pelvis"), 1] = 0
    places = moved(joints, transforms(joints, poses))
    lift, pelvis = (places - joints)[:, FEET, 1], NAMES.index("pelvis")
    planted = (lift - lift.min(1, keepdims=True) < 0.07 * height).sum(1) >= 3
    raised = (places - joints)[:, [pelvis, NAMES.index("chest")], 1] - lift.min(1, keepdims=True)
    tilt = np.linalg.norm(poses[:, pelvis] - np.median(poses[:, pelvis], axis=0), axis=1)
    ahead = np.abs(places[:, NAMES.index("head"), 0]) < 0.2 * height
    ends = [NAMES.index("nose_3"), NAMES.index("tail_4")]
    clearance = places[:, ends, 1] - lift.min(1, keepdims=True)
    nose_clear, tail_clear = (clearance > np.minimum(0.16 * height, 0.8 * joints[ends, 1])).T
    poses[np.ix_(~tail_clear, [NAMES.index(name) for name in TAIL], [0])] = 0
    upright = planted & (raised.min(1) > -0.12 * height) & (tilt < 0.2) & ahead & nose_clear
    upright[-1] = True  # the neutral stand
    poses = poses[upright]
    # The template's mouth is sealed, so the jaw only drops a little from its usual place.
    jaw = poses[:, NAMES.index("jaw")]
    jaw[:] = (jaw - np.median(jaw, axis=0)).clip(0, 0.12) * [1, 0, 0]
    return poses
