"""PyTorch3D has no wheels, so these see what it would be given."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

import dartide
from dartide_core.pipelines.meshes import to_pytorch3d


@pytest.mark.parametrize("posed", [True, False])
def test_each_mesh_has_its_own_triangles_and_an_atlas_whose_v_runs_upward(
    tiny_model, monkeypatch, posed
):
    package = SimpleNamespace(Meshes=SimpleNamespace, TexturesUV=SimpleNamespace)
    for name in "pytorch3d.renderer", "pytorch3d.structures":
        monkeypatch.setitem(sys.modules, name, package)
    requests = [{"species": "grazer"}, {"species": "rooter", "atlas": "unique"}]
    animals = dartide.Model(tiny_model).generate(requests, seed=0)

    meshes = to_pytorch3d(iter(animals), posed)

    for index, animal in enumerate(animals):
        template, textures = animal.template, meshes.textures
        vertices = animal.posed if posed else animal.body.vertices
        assert np.array_equal(meshes.verts[index][meshes.faces[index]], vertices[template.faces])
        u, v = textures.verts_uvs[index][textures.faces_uvs[index]].numpy().T
        assert np.allclose([u, 1 - v], template.corner_uv[template.corner_faces].T, atol=1e-6)
        assert np.allclose(textures.maps[index].numpy() * 255, animal.coat)
