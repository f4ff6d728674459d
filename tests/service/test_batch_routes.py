"""Large jobs: sending, following, stopping and collecting them."""

import io
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from glb_view import recipe_in
from processes import eventually
from rig import metrics, refusal

from dartide.cli import main
from dartide_core.spec.answers import JobSummary

WAIT = {"wait": 60}
FORM = "application/x-www-form-urlencoded"  # what curl calls any file
ROWS = [{"name": "a", "species": "NAME", "seed": 1}, {"species": "NAME", "seed": 2, "count": 2}]
LINES = "\n".join(map(json.dumps, ROWS))
TABLE = "name,species,seed,count\na,NAME,1,\n,NAME,2,2\n"
SAVED = "\ufeffHerd;;;\r\n;;;\r\nName;SPECIES;Seed;Count\r\na;NAME;1;\r\n;;;\r\n;NAME;2;2\r\n"


def post(client, species, text, media_type="text/csv"):
    content, headers = text.replace("NAME", species).encode(), {"content-type": media_type}
    return client.post("/batches", params=WAIT, content=content, headers=headers)


def unzipped(answer):
    archive = zipfile.ZipFile(io.BytesIO(answer.raise_for_status().content))
    assert len(set(archive.namelist())) == len(archive.namelist())
    return {name: archive.read(name) for name in archive.namelist()}


def events(answer):
    name = None
    for line in answer.iter_lines():
        field, _, value = line.partition(": ")
        if field == "event":
            name = value
        elif field == "data":
            yield name, json.loads(value)


@pytest.mark.parametrize(
    ("text", "media_type"),
    [
        (json.dumps({"requests": ROWS}), "application/json"),
        (json.dumps(ROWS), FORM),
        (LINES, "application/jsonl"),
        (LINES, FORM),
        (TABLE, "text/csv"),
        (SAVED, "text/csv; charset=utf-8"),
        (SAVED, FORM),
    ],
)
def test_every_kind_of_file_gives_the_same_animals(client, species, text, media_type):
    assets = post(client, species, text, media_type).json()["assets"]

    found = [(asset["index"], asset["name"], asset["recipe"]["seed"]) for asset in assets]
    assert found == [(0, "a", 1), (1, f"{species}-2", 2), (2, f"{species}-3", 3)]


def test_one_bad_row_is_named_and_none_is_queued(client, species):
    before = client.get("/jobs").json()["total"]

    answer = post(client, species, "species,texture.mix\n" + "NAME,1\n" * 500 + "NAME,7\n")

    assert refusal(answer) == (422, "invalid_request", "texture.mix")
    assert answer.json()["error"]["place"] == "row 502"
    assert client.get("/jobs").json()["total"] == before


def test_a_batch_past_its_limits_is_refused(client, species):
    limits = client.get("/model").json()["limits"]
    assert limits["batch_animals"] >= 10_000

    answer = client.post("/batches", content=b" " * (limits["batch_bytes"] + 1))

    assert refusal(answer) == (413, "too_large", None)


def test_an_archive_is_the_folder_that_the_command_line_writes(
    client, species, tiny_model, tmp_path
):
    names = ["../x", "=1+1", "Ünï/çode", "twin", "TWIN", "manifest", "<b>"]
    rows = [{"name": name, "species": species, "seed": n} for n, name in enumerate(names)]
    rows += [rows[0], {"species": species, "seed": 9, "formats": ["glb", "obj"], "name": "both"}]
    (tmp_path / "rows.json").write_text(json.dumps(rows))
    out = tmp_path / "out"
    arguments = ["--model", tiny_model, "--request", tmp_path / "rows.json", "-o", out]
    assert main(["generate", *map(str, arguments)]) == 0
    job = client.post("/batches", params=WAIT, json=rows).json()

    files = unzipped(client.get(f"/jobs/{job['id']}/archive"))

    assert set(files) == {path.name for path in out.iterdir() if not path.name.startswith(".")}
    assert not [name for name in files if set(name) & set("/\\=<") or name[0] in ".-"]
    ours, theirs = (
        {entry["name"]: entry for entry in json.loads(manifest)["animals"]}
        for manifest in (files["manifest.json"], (out / "manifest.json").read_text())
    )
    for name, entry in theirs.items():
        assert ours[name].keys() == entry.keys()
        assert [ours[name][k] == entry[k] for k in ("label", "recipe", "files")] == [True] * 3
        assert recipe_in(files[entry["files"]["glb"]]) == entry["recipe"]
    assert b"mtllib both.mtl" in files["both.obj"]
    for asset in job["assets"]:
        assert client.get(asset["files"]["glb"]).content == files[f"{asset['name']}.glb"]


def test_an_archive_waits_for_the_end_and_lists_failures(service):
    job = service.submit(1, count=3)
    assert refusal(service.client.get(f"/jobs/{job}/archive")) == (409, "conflict", None)

    service.worker(lambda seeds: 1 / (2 not in seeds))
    service.job(job)

    files = unzipped(service.client.get(f"/jobs/{job}/archive"))
    assert len(json.loads(files["manifest.json"])["animals"]) == 2
    assert json.loads(files["failures.jsonl"])["recipe"]["seed"] == 2


def test_an_archive_that_loses_a_file_is_broken_off(service):
    service.worker()
    job = service.job(service.submit(1, count=2))["id"]
    (service.files / job / "1.glb").unlink()

    with pytest.raises(httpx.RemoteProtocolError):
        service.client.get(f"/jobs/{job}/archive")


def test_events_follow_a_job_to_its_end(service):
    job = service.submit(1, count=20)
    with service.client.stream("GET", f"/jobs/{job}/events") as answer:
        stream = events(answer)
        seen = [next(stream)]
        with service.held_at(17):
            while seen[-1][1]["progress"]["succeeded"] < 16:
                seen.append(next(stream))
        seen += stream

    steps = [(name, data["status"], data["progress"]["succeeded"]) for name, data in seen]
    assert steps[0] == ("progress", "queued", 0)
    assert steps[-2:] == [("progress", "running", 16), ("end", "succeeded", 20)]
    assert JobSummary.model_validate(seen[-1][1]).ended_at
    assert list(events(service.client.get(f"/jobs/{job}/events"))) == seen[-1:]
    assert refusal(service.client.get(f"/jobs/{'0' * 32}/events"))[0] == 404


def test_cancelling_keeps_what_is_finished_and_makes_no_more(service):
    job = service.submit(0, count=100)
    with service.held_at(16):
        cancelled = service.client.post(f"/jobs/{job}/cancel").json()

    assert service.seeds(service.submit(500)) == [500]
    assert (cancelled["status"], service.seeds(job)) == ("cancelled", list(range(16)))
    assert service.job(job) == cancelled == service.client.post(f"/jobs/{job}/cancel").json()
    assert [seeds[0] for seeds in service.batches] == [0, 16, 500]
    assert metrics(service.client)["queue_animals"] == 0
    assert service.keys() == {"ended", "job:JOB", "job:JOB:assets", "owner:local:jobs"}
    assert len(unzipped(service.client.get(f"/jobs/{job}/archive"))) == 17


def test_deleting_a_running_job_leaves_nothing(rig):
    client = rig.api(deadline_seconds=1)
    job = rig.submit(0, count=100, headers={"Idempotency-Key": "night"})
    with rig.held_at(16), client.stream("GET", f"/jobs/{job}/events") as answer:
        assert client.delete(f"/jobs/{job}").status_code == 204
        assert not (rig.files / job).exists()
        assert list(events(answer))[-1] == ("deleted", {"id": job})

    eventually(lambda: not rig.keys())
    eventually(lambda: not list(rig.files.iterdir()))
    assert refusal(client.delete(f"/jobs/{job}")) == (404, "not_found", None)
    assert metrics(client)["queue_animals"] == 0


def test_jobs_are_listed_newest_first_in_pages(service):
    jobs = [service.submit(seed) for seed in range(5)]
    service.client.delete(f"/jobs/{jobs.pop(2)}")

    first = service.client.get("/jobs?limit=3").json()
    second = service.client.get(first["next"]).json()

    assert [job["id"] for job in first["jobs"] + second["jobs"]] == jobs[::-1]
    assert (first["total"], second["next"]) == (4, None)


def test_an_idempotency_key_makes_one_job_through_any_api(service):
    clients = [service.client, service.api()] * 4

    def send(client, count=50):
        request = {"species": service.species, "count": count}
        return client.post("/generate", json=request, headers={"Idempotency-Key": "night"})

    with ThreadPoolExecutor(8) as pool:
        (job,) = {answer.json()["id"] for answer in pool.map(send, clients)}

    assert metrics(service.client)["queue_animals"] == 50
    assert refusal(send(service.client, count=51)) == (409, "conflict", None)
    service.client.delete(f"/jobs/{job}")
    assert send(service.client).json()["id"] != job


def test_with_a_retention_time_jobs_expire_after_they_end(rig):
    rig.api(retention_seconds=1)
    done, waiting = rig.submit(1), rig.submit(100, count=40)

    with rig.held_at(100):
        assert rig.job(done)["status"] == "succeeded"
        eventually(lambda: not (rig.files / done).exists())

        assert "expired" in rig.job(done)["error"]["message"]
        assert rig.job(waiting, wait=0)["status"] == "running"
