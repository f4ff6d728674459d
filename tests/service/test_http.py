import io
import json
import re
import zipfile
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from glb_view import recipe_in, same_animal
from PIL import Image
from rig import metrics, refusal

import dartide
from dartide.cli import main
from dartide_core.spec.answers import Job

WAIT = {"wait": 60}


def generate(client, **request):
    answer = client.post("/generate", params=WAIT, json=request)
    assert (answer.status_code, answer.json()["status"]) == (200, "succeeded")
    return answer.json()


def test_a_species_gives_a_glb_that_carries_its_recipe(client, species):
    (asset,) = generate(client, species=species)["assets"]

    file = client.get(asset["files"]["glb"])

    assert file.headers["content-type"] == "model/gltf-binary"
    assert recipe_in(file.content) == asset["recipe"]


def test_a_job_is_accepted_at_once_and_read_in_pages(client, species):
    answer = client.post("/generate", json={"species": species, "seed": 10, "count": 19})
    assert (answer.status_code, answer.json()["status"]) == (202, "queued")

    job = client.get(answer.headers["location"], params=WAIT | {"limit": 7}).json()
    pages = [job]
    while pages[-1]["next"]:
        pages.append(client.get(pages[-1]["next"]).json())

    assert Job.model_validate(job).model_dump(mode="json") == job
    assert job["progress"] == {"total": 19, "succeeded": 19, "failed": 0}
    seeds = [[asset["recipe"]["seed"] for asset in page["assets"]] for page in pages]
    assert seeds == [list(range(10, 17)), list(range(17, 24)), list(range(24, 29))]


def test_an_obj_is_a_zip_of_three_files(client, species):
    (asset,) = generate(client, species=species, seed=1, formats=["obj"])["assets"]

    archive = zipfile.ZipFile(io.BytesIO(client.get(asset["files"]["obj"]).content))

    assert sorted(archive.namelist()) == [f"{species}-1.{end}" for end in ("jpg", "mtl", "obj")]


def test_levels_thumbnails_and_measures_are_those_of_python(client, species, tiny_model):
    request = {"species": species, "seed": 1, "count": 2, "lods": [900, 500], "height": 2}
    request["formats"] = ["glb", "obj", "skeleton", "thumbnail"]
    animal, _ = dartide.Model(tiny_model).generate(request)

    job = generate(client, **request)

    asset = job["assets"][0]
    files = {key: client.get(path) for key, path in asset["files"].items()}
    assert list(files) == ["glb", "glb_lod1", "obj", "obj_lod1", "skeleton", "thumbnail"]
    assert same_animal(files["glb_lod1"].content, animal.glb(1))
    assert files["thumbnail"].headers["content-type"] == "image/png"
    assert asset["height"] == pytest.approx(2, rel=0.02)
    assert tuple(asset["lods"]) == animal.measures.lods
    speeds = [clip.speed for clip in animal.clips]
    assert [clip["speed"] for clip in asset["clips"]] == pytest.approx(speeds, abs=1e-3)
    assert asset["capsule"]["radius"] == pytest.approx(animal.measures.capsule.radius, abs=1e-3)
    assert Image.open(io.BytesIO(client.get(job["sheet"]).content)).size == (512, 256)


def test_one_recipe_gives_the_same_animal_every_way(client, manifest, tiny_model, tmp_path):
    species, other = manifest.species[:2]
    request = {"species": species, "texture": {"species": other, "mix": 0.5}}
    model = dartide.Model(tiny_model)
    (animal,) = model.generate(request, seed=12)
    recipe = animal.recipe.model_dump(mode="json")
    crowd = [{"species": other, "steps": 1}, recipe, {"species": species, "guidance": 4}]

    def command_line(requests, name):
        (tmp_path / "requests.json").write_text(json.dumps(requests))
        arguments = ["--request", tmp_path / "requests.json", "-o", tmp_path / name]
        assert main(["generate", "--model", *map(str, [tiny_model, *arguments])]) == 0
        return (tmp_path / name / f"{species}-12.glb").read_bytes()

    def http(request, index):
        return client.get(generate(client, **request)["assets"][index]["files"]["glb"]).content

    ways = {
        "Python, in a batch": model.generate(crowd)[1].glb(),
        "command line, alone": command_line(recipe, "alone"),
        "command line, in a batch": command_line(crowd, "batch"),
        "HTTP, alone": http(recipe, 0),
        "HTTP, in a batch": http(request | {"seed": 1, "count": 14}, 11),
    }
    for way, glb in ways.items():
        assert recipe_in(glb) == recipe, way
        assert same_animal(glb, animal.glb()), way
    assert not same_animal(model.generate(request, seed=13)[0].glb(), animal.glb())


def test_requests_at_the_same_time_each_get_their_own_animal(client, species):
    def fetch(seed):
        (asset,) = generate(client, species=species, seed=seed)["assets"]
        return client.get(asset["files"]["glb"]).content

    with ThreadPoolExecutor(24) as pool:
        files = list(pool.map(fetch, range(24)))

    assert [recipe_in(glb)["seed"] for glb in files] == list(range(24))


def test_an_edit_changes_what_it_names_and_keeps_the_earlier_animal(client, manifest):
    species, other = manifest.species[:2]
    (first,) = generate(client, species=species, height=2)["assets"]
    changes = {"texture": {"species": other, "seed": 5}, "height": None}

    for source in ({"asset": first["id"]}, {"recipe": first["recipe"]}):
        (asset,) = client.post("/edit", params=WAIT, json=source | changes).json()["assets"]

        recipe = recipe_in(client.get(asset["files"]["glb"]).content)
        assert {k for k in recipe if recipe[k] != first["recipe"][k]} == {"texture", "height"}
        assert (recipe["texture"]["species"], recipe["texture"]["seed"]) == (other, 5)
    assert client.get(first["files"]["glb"]).is_success


def test_an_edit_that_cannot_be_made_says_what_to_do(client, species):
    job = generate(client, species=species)
    (asset,) = job["assets"]

    def edit(**body):
        answer = client.post("/edit", json=body)
        return *refusal(answer), answer.json()["error"]["message"]

    assert edit(seed=1)[::2] == (422, "asset")
    assert edit(asset=7)[::2] == (422, "asset")
    assert edit(asset=asset["id"], steps=0)[::2] == (422, "steps")
    assert "unknown direction" in edit(asset=asset["id"], edits={"wingspan": 1})[3]
    assert "has not made that animal" in edit(asset=f"{job['id']}-1")[3]
    assert 'drop "model"' in edit(recipe=asset["recipe"] | {"model": "another"})[3]
    client.delete(f"/jobs/{job['id']}")
    status, _, _, message = edit(asset=asset["id"])
    assert (status, "expired" in message, 'send its "recipe"' in message) == (404, True, True)


def test_metrics_count_animals_batches_and_time(client, species):
    before = metrics(client)
    generate(client, species=species, count=3)
    after = metrics(client)

    grown = {name: after[name] - before[name] for name in after}
    assert (grown["animals_total"], grown["batch_size_sum"], grown["batch_size_count"]) == (3, 3, 1)
    assert [grown[f"batch_size_bucket:{top}"] for top in (2, 4, "+Inf")] == [0, 1, 1]
    assert all(grown[f"stage_seconds_total:{s}"] > 0 for s in ("generate", "export", "store"))
    assert (after["workers"], after["queue_animals"], after["queue_age_seconds"]) == (1, 0, 0)


def test_the_model_is_described(client, manifest):
    model = client.get("/model").json()

    assert (model["id"], model["licence"]) == (manifest.id, manifest.licence)
    assert (model["texture_sizes"], model["esrgan"]) == ([64], None)
    assert model["directions"] == [each.model_dump(mode="json") for each in manifest.directions]
    assert len(model["components"]) == len(manifest.components)
    assert model["limits"]["requests_per_minute"] is None
    assert model["species"] == list(manifest.species)
    assert model["variants"] == {name: list(each) for name, each in manifest.variants.items()}


def test_the_docs_describe_the_request_and_every_reference_resolves(client):
    document = client.get("/openapi.json")

    schemas = document.json()["components"]["schemas"]
    assert set(re.findall(r"#/components/schemas/([\w-]+)", document.text)) <= set(schemas)
    assert schemas["Request"]["required"] == ["species"]
    assert schemas["Request"]["properties"]["count"]["maximum"] == 10_000


def test_the_docs_page_loads_only_the_servers_own_files(client):
    links = re.findall(r'(?:src|href)="([^"]+)"', client.get("/docs").text)

    assert len(links) == 3
    assert all(link.startswith("/docs/") and client.get(link).is_success for link in links)


def test_json_is_read_whatever_type_curl_states(client, species):
    form = {"content-type": "application/x-www-form-urlencoded"}

    answer = client.post(
        "/generate", params=WAIT, content=f'{{"species": "{species}"}}', headers=form
    )

    assert answer.status_code == 200


@pytest.mark.parametrize(
    ("query", "body", "field"),
    [
        ("", '{"species": "unicorn"}', "species"),
        ("", '{"species": "NAME", "count": 10001}', "count"),
        ("", '{"species": "NAME", "guidance": NaN}', "guidance"),
        ("", '{"species": "NAME", "texture": {"mix": 2}}', "texture.mix"),
        ("", '{"species": "NAME", "clips": ["fly"]}', "clips"),
        ("", '{"species": "NAME", "texture_size": 128}', "texture_size"),
        ("", '{"species": "NAME", "model": "another"}', "model"),
        ("", '{"species": "NAME", "colour": "green"}', None),
        ("", '{"species": "\\ud800"}', "species"),
        ("", '{"species": "NAME", "\\ud800": 1}', None),
        ("", '{"species": ', None),
        ("", "[]", None),
        ("", "", None),
        ("?wait=soon", '{"species": "NAME"}', "wait"),
        ("?wait=nan", '{"species": "NAME"}', "wait"),
        ("?wait=301", '{"species": "NAME"}', "wait"),
    ],
)
def test_a_bad_request_is_a_422(client, species, query, body, field):
    answer = client.post(f"/generate{query}", content=body.replace("NAME", species))

    assert refusal(answer) == (422, "invalid_request", field)


def test_a_large_body_is_a_413_even_without_a_stated_length(client):
    for content in (b" " * 70_000, iter([b" " * 10_000] * 7)):
        assert refusal(client.post("/generate", content=content)) == (413, "too_large", None)


def test_what_does_not_exist_is_a_404(client, species):
    job = generate(client, species=species, seed=1)["id"]
    paths = [
        "/nowhere",
        f"/jobs/{'0' * 32}",
        f"/jobs/{job}:assets",
        f"/jobs/{job}/sheet",
        f"/files/{job}/1/{species}-1.glb",
        f"/files/{job}/{'9' * 400}/{species}-1.glb",
        f"/files/{job}/0/{species}-1.zip",
        f"/files/{job}/0/..%2F..%2Fredis%2Flock",
    ]

    assert {refusal(client.get(path)) for path in paths} == {(404, "not_found", None)}
    assert refusal(client.get("/generate")) == (405, "method_not_allowed", None)
    assert client.put(f"/jobs/{job}").headers["allow"] == "GET, DELETE"


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://pages.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"host": "pages.example", "origin": "http://pages.example"},
        {"host": "localhost.pages.example"},
    ],
)
def test_a_foreign_page_cannot_drive_the_server(client, species, headers):
    answer = client.post("/generate", json={"species": species}, headers=headers)

    assert refusal(answer) == (403, "forbidden", None)


def test_the_servers_own_page_can(client):
    headers = {"host": "localhost:8000", "origin": "http://localhost:8000"}

    assert client.get("/healthz", headers=headers).json() == {"status": "ok"}


def test_no_page_may_frame_the_servers_own(client):
    assert client.get("/").headers["x-frame-options"] == "DENY"


def test_only_the_api_listens_and_only_the_worker_loads_torch(client, served, species):
    generate(client, species=species)
    api = psutil.Process(served.process.pid)
    processes = [api, *served.children()]

    addresses = [c.laddr.ip for p in processes for c in p.net_connections() if c.status == "LISTEN"]
    with_torch = [p for p in processes if any("libtorch" in m.path for m in p.memory_maps())]

    assert addresses == ["127.0.0.1"]
    assert [process.cmdline()[-1] for process in with_torch] == ["worker"]
