"""The geometry stages, on capsule bodies whose true anatomy is known."""

import igl
import numpy as np
import pytest
import trimesh
from bodies import LIBRARY, capsules
from bodies import body as mesh_of

from dartide_core.gltf.reader import read_glb
from dartide_core.mesh.inspection import faults
from dartide_training.geometry.anatomy import find_anatomy
from dartide_training.geometry.assembly import halves
from dartide_training.geometry.atlas import CELLS, CHARTS
from dartide_training.geometry.buds import flat_map
from dartide_training.geometry.fitting import fit_body
from dartide_training.geometry.landmarks import Landmarks
from dartide_training.geometry.layout import BUDS, EYE, LEGS, POLL, SHOULDER, layout
from dartide_training.geometry.subdivision import smooth
from dartide_training.geometry.target import make_target, sample
from dartide_training.geometry.untangling import fill_crest


def test_the_template_is_a_mirrored_sphere_within_the_triangle_budget(tiny_prepared):
    template = tiny_prepared.template
    assert len(template.faces) <= 12_000
    assert len(template.mirror) - len(template.faces) / 2 == 2  # Euler's formula
    for vertices in tiny_prepared.vertices:
        assert faults(vertices, template.faces) == []
        np.testing.assert_allclose(vertices[template.mirror] * [-1, 1, 1], vertices, atol=1e-6)


def test_charts_tile_the_atlas_without_overlap():
    covered = np.zeros((CELLS, CELLS))
    for left, top, right, bottom in CHARTS.values():
        covered[top:bottom, left:right] += 1
    assert (covered == 1).all()


def test_no_ring_or_spoke_of_the_torso_hoards_texels(tiny_prepared):
    template = tiny_prepared.template
    ends = template.corner_faces[:, :2]
    ends = ends[(template.corner_uv[ends, 1] < CHARTS["torso"][3] / CELLS).all(1)]
    texels = np.linalg.norm(np.diff(template.corner_uv[ends], axis=1), axis=-1)[:, 0]
    places = tiny_prepared.vertices[:, template.corner_vertex[ends]]
    density = texels / np.linalg.norm(np.diff(places, axis=2), axis=-1).mean(0)[:, 0]
    assert np.quantile(density, 0.9) < 1.6 * np.median(density)


def test_soles_are_flat_out_to_their_rims(tiny_prepared):
    for leg in LEGS:
        rim, *sole = (
            np.searchsorted(np.unique(layout().faces()), r) for r in layout().rows[leg][-4:]
        )
        heights = tiny_prepared.vertices[..., 1]
        assert np.ptp(heights[:, np.concatenate(sole)], axis=1).max() < 1e-5
        assert (heights[:, rim].mean(1) - heights[:, sole[0][0]]).max() < 0.005


def test_a_trench_along_the_neck_is_arched_over():
    pipe = np.zeros((layout().count, 3))
    for ring, row in enumerate(layout().rows["body"]):
        angles = np.linspace(0, np.pi, len(row))
        pipe[row] = 0.05 * np.column_stack([np.sin(angles), 9 + np.cos(angles), 0 * angles + ring])
    dented, rows = pipe.copy(), np.array(layout().rows["body"][SHOULDER + 4 : POLL - 5])
    dented[rows[:, :2], 1] -= 0.02
    np.testing.assert_allclose(fill_crest(pipe), pipe)
    radii = np.linalg.norm(fill_crest(dented)[rows, :2] - [0, 0.45], axis=-1)
    np.testing.assert_allclose(radii, 0.05, atol=0.004)


@pytest.mark.parametrize("index", range(len(LIBRARY)))
def test_a_fit_lies_on_its_source_with_no_skeleton_or_landmarks(library, tiny_prepared, index):
    source = read_glb(library / f"{[*LIBRARY][index]}.glb").surfaces[0]
    fit = tiny_prepared.vertices[index].astype(float)
    fit += source.vertices.min(0) * [0, 1, 0] + [
        0,
        0,
        source.vertices[:, 2].max() - fit[:, 2].max(),
    ]
    gaps = igl.point_mesh_squared_distance(source.vertices, fit, tiny_prepared.template.faces)[0]
    assert np.quantile(np.sqrt(gaps), 0.95) < 0.012  # The bodies are 1.3 long.


def test_ears_and_horns_land_on_their_own_buds(tiny_prepared):
    def tip(body, bud):
        return tiny_prepared.vertices[
            body, halves().source.tolist().index(layout().rows[bud][-1][0])
        ]

    for body, (parts, _) in enumerate(LIBRARY.values()):
        assert tip(body, "ear")[:2] == pytest.approx(parts["ear"][1][:2], abs=0.04)
        crown = parts["skull"][0][1] + parts["skull"][2]
        expected = parts["horn"][1][1] if "horn" in parts else crown
        assert tip(body, "horn")[1] == pytest.approx(expected, abs=0.04)


def test_dark_feet_are_baked_onto_the_feet_of_every_body(tiny_prepared):
    template = tiny_prepared.template
    for vertices, coat in zip(tiny_prepared.vertices, tiny_prepared.coats, strict=True):
        brightness = sample(coat.astype(float), template.corner_uv).mean(1)
        heights = vertices[template.corner_vertex, 1]
        assert np.median(brightness[heights < 0.03]) < 25 < np.median(brightness[heights > 0.3])


def test_a_marked_eye_lands_on_the_eye_vertex(library):
    scene = read_glb(library / "grazer" / "plain.glb")
    eye = LIBRARY["grazer/plain"][0]["skull"][1] + [0.06, 0.03, 0.04]
    marks = Landmarks(eye=tuple(eye))
    target = make_target(scene, marks)
    fit = fit_body(target, find_anatomy(target, marks)) * target.scale + target.origin
    assert fit[layout().rows["body"][EYE[0]][EYE[1]]] == pytest.approx(eye, abs=0.008)


def test_joints_lie_inside_and_a_leg_moves_only_its_own_side(tiny_prepared):
    template = tiny_prepared.template
    on_left = np.array([name.endswith("_l") for name in template.joint_names])
    inner = [i for i, n in enumerate(template.joint_names) if not n.startswith(("root", "ear"))]
    bodies = zip(tiny_prepared.vertices, tiny_prepared.joints, tiny_prepared.weights, strict=True)
    for vertices, joints, weights in bodies:
        assert (igl.winding_number(vertices, template.faces, joints[inner]) > 0.5).all()
        np.testing.assert_allclose(weights.sum(1), 1, atol=2e-3)
        assert (weights * on_left[template.influences])[vertices[:, 0] <= 0].max() == 0


@pytest.mark.parametrize("bud", [name for name in BUDS if name != "tail"])
def test_a_flat_bud_is_an_average_of_other_vertices(bud):
    own, weights = flat_map(bud)
    np.testing.assert_allclose(weights.sum(1), 1)
    assert not weights[:, own].any()


def test_subdivision_rounds_a_coarse_mesh_and_keeps_its_volume():
    coarse = trimesh.creation.icosahedron()
    fine = trimesh.Trimesh(*smooth(coarse.vertices, coarse.faces, 3)[::2])
    assert fine.volume == pytest.approx(coarse.volume, rel=0.08)  # Plain Loop loses 40%.
    assert np.degrees(fine.face_adjacency_angles.max()) < 10


def test_an_open_jaw_with_a_square_chin_is_no_ear_or_horn(tmp_path):
    parts = capsules(neck=0.2)
    head = parts["skull"][0]
    parts["muzzle"] = head + (0, 0.02, 0), head + (0, -0.1, 0.17), 0.04
    for side in 0, 0.015, 0.03:
        parts[f"jaw {side}"] = head + (side, -0.03, 0), head + (side, -0.2, 0.05 + side), 0.013
    mesh_of(parts, pitch=0.016).export(tmp_path / "gaping.glb")
    target = make_target(read_glb(tmp_path / "gaping.glb"), Landmarks())

    limbs = find_anatomy(target, Landmarks()).limbs

    assert set(limbs) == {*LEGS, "tail", "ear"}
    assert limbs["ear"].tip * target.scale + target.origin == pytest.approx(
        parts["ear"][1], abs=0.03
    )
