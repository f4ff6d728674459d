"""Forms with files: meshes, inputs and the checks that a picture meets before it is queued."""

import io
import json
from contextlib import ExitStack

import pytest
import trimesh
from glb_view import recipe_in
from PIL import Image
from processes import PATIENCE, eventually
from rig import Rig, refusal

import dartide
from dartide.cli import main
from dartide_core.pipelines import Generator
from dartide_core.spec import BUNDLED, limits

SMALL = {"species": "zebra", "seed": 1, "triangles": 600, "texture_size": 64}
RING = trimesh.creation.torus(1, 0.4).export(file_type="stl")
WAIT = {"wait": PATIENCE}


@pytest.fixture(scope="module")
def bundled():
    return Generator()


@pytest.fixture
def service(bundled, tmp_path):
    with ExitStack() as stack:
        rig = Rig(stack, tmp_path, BUNDLED, bundled)
        rig.api()
        yield rig


def png(size=(64, 64)):
    file = io.BytesIO()
    Image.new("RGB", size).save(file, "png")
    return file.getvalue()


def test_a_mesh_is_coloured_edited_and_deleted_with_its_job(service):
    service.worker()
    client, form = service.client, {"request": json.dumps(SMALL)}
    job = client.post("/generate", params=WAIT, data=form, files={"mesh": ("a.STL", RING)}).json()
    (asset,) = job["assets"]
    glb = client.get(asset["files"]["glb"]).content

    change = {"texture": {"species": "tiger"}}
    by_id = client.post("/edit", params=WAIT, json={"asset": asset["id"]} | change).json()
    client.delete(f"/jobs/{job['id']}")
    form = {"request": json.dumps(change)}
    by_file = client.post("/edit", params=WAIT, data=form, files={"input": ("a.glb", glb)}).json()

    assert recipe_in(glb) == asset["recipe"]
    assert trimesh.load_mesh(io.BytesIO(glb), "glb").extents == pytest.approx([2.8, 2.8, 0.8], 0.08)
    first, second = (client.get(j["assets"][0]["files"]["glb"]).content for j in (by_id, by_file))
    assert first == second != glb
    assert not (service.files / job["id"]).exists()
    assert refusal(client.post("/generate", json=asset["recipe"]))[::2] == (422, "surface")


def test_the_command_line_gives_the_same_files_on_a_server(service, tmp_path):
    service.worker()
    (tmp_path / "ring.stl").write_bytes(RING)
    words = ["--triangles", "600", "--texture-size", "64", "--seed", "1", "--format", "glb,ply"]
    places = {"here": [], "there": ["--server", str(service.client.base_url)]}
    for name, where in places.items():
        out = [*where, "-o", str(tmp_path / name)]
        assert main(["generate", "zebra", "--mesh", str(tmp_path / "ring.stl"), *words, *out]) == 0
        assert main(["edit", str(tmp_path / name / "zebra-1.glb"), "--height", "1", *out]) == 0

    here, there = ({p.name: p.read_bytes() for p in (tmp_path / n).glob("z*")} for n in places)
    assert len(here) == 4
    assert here == there


def test_a_damaged_mesh_or_picture_fails_alone_and_says_why(service):
    files = {"/generate": {"mesh": ("a.glb", b"glTF")}, "/reconstruct": {"picture": png()[:-30]}}
    form = {"request": json.dumps({"species": "zebra"})}
    ids = [service.client.post(r, data=form, files=own).json()["id"] for r, own in files.items()]
    sound = service.submit()
    service.worker()

    mesh, picture = (service.job(each)["failures"][0] for each in ids)
    assert (mesh["field"], picture["field"], picture["recipe"]) == ("mesh", "picture", None)
    assert "damaged or cut short" in picture["message"]
    assert service.job(sound)["status"] == "succeeded"


def test_objects_of_the_points_engine_do_not_hold_up_an_animal(service):
    slow = SMALL | {"engine": "points", "seed": 100, "count": 5}
    service.client.post("/generate", json=slow).raise_for_status()
    with service.held_at(100, batch_size=None):
        single = service.submit(seed=7)

    assert service.job(single)["status"] == "succeeded"
    assert service.batches[:2] == [[100], [7]]


@pytest.mark.parametrize(
    ("data", "files", "field"),
    [
        ({}, {"mask": png()}, "picture"),
        ({}, {"picture": b"text"}, "picture"),
        ({}, {"picture": png(), "mask": png((8, 8))}, "mask"),
        ({}, [("picture", png()), ("picture", png())], "picture"),
        ({"species": "unicorn"}, {"picture": png()}, "species"),
        ({"box": "1,2"}, {"picture": png()}, "box"),
        ({"refine": "perhaps"}, {"picture": png()}, "refine"),
        ({"request": '{"triangles": 3}'}, {"picture": png()}, "triangles"),
        ({"request": "[]"}, {"picture": png()}, "request"),
        ({"photo": "x"}, {"picture": png()}, None),
    ],
    ids=range(10),
)
def test_a_bad_form_is_refused_and_leaves_nothing(service, data, files, field):
    answer = service.client.post("/reconstruct", data=data, files=files)

    assert refusal(answer) == (422, "invalid_request", field)
    assert (service.keys(), list(service.files.iterdir())) == (set(), [])


def test_forms_that_are_too_large_or_malformed_are_refused(service):
    large = {"picture": bytes(limits.MAX_UPLOAD_BYTES)}
    assert service.client.post("/reconstruct", files=large).status_code == 413
    for kind in "multipart/form-data", "multipart/form-data; boundary=x":
        answer = service.client.post("/reconstruct", content=b"--y", headers={"Content-Type": kind})
        assert answer.status_code == 422


def test_a_form_sent_again_is_the_same_job(service):
    def send(picture):
        headers = {"Idempotency-Key": "once"}
        return service.client.post("/reconstruct", files={"picture": picture}, headers=headers)

    assert send(png()).json()["id"] == send(png()).json()["id"]
    assert send(png((65, 65))).status_code == 409


def test_files_whose_job_was_never_written_are_swept(service, monkeypatch):
    from dartide_common import queue

    monkeypatch.setattr(queue, "_ATTACHING_SECONDS", 1)
    monkeypatch.setattr(queue.Queue, "_write", lambda *arguments: 1 / 0)

    assert service.client.post("/reconstruct", files={"picture": png()}).status_code == 500
    assert list(service.files.iterdir())
    eventually(lambda: not list(service.files.iterdir()))


def test_a_model_without_encoders_says_how_to_add_them(rig):
    with dartide.Client(str(rig.api().base_url)) as client:
        assert not client.model().reconstructs
        with pytest.raises(dartide.ServiceError, match="dartide train-encoders"):
            client.reconstruct(png())
