"""The studio against a real server. Needs Chromium, curl, and `npm ci` in this folder."""

import io
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import trimesh
from glb_view import recipe_in, same_animal
from playwright.sync_api import expect
from processes import eventually, running
from studio_page import studio_of

from benchmarks import sliders
from benchmarks.chromium import chromium
from benchmarks.outside import TOOLS, validate

KEY = "0123456789abcdef0123"
AWKWARD = 'r<img src=x onerror=alert(1)> it\'s "$(touch a)" `b` \\n 100% &#=+é🦓'
# The index of the control that has the focus, unless something covers it.
IN_SIGHT = """(controls) => controls.findIndex((control) => {
  const { x, y, width, height } = control.getBoundingClientRect();
  const top = document.elementFromPoint(x + width / 2, y + height / 2);
  return control === document.activeElement && control.contains(top);
})"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def server(tiny_model, tmp_path_factory):
    with running(tmp_path_factory.mktemp("open"), "serve", "--model", tiny_model) as server:
        yield server


@pytest.fixture
def studio(server, browser):
    with studio_of(server, browser) as studio:
        yield studio


def mesh_and_coat(glb):
    mesh = trimesh.load_scene(io.BytesIO(glb), "glb").to_mesh()
    return mesh.vertices / mesh.scale, np.asarray(mesh.visual.material.baseColorTexture, float)


def same_shape(first, second):
    return np.abs(mesh_and_coat(first)[0] - mesh_and_coat(second)[0]).max() <= 1e-3


def same_coat(first, second):
    return np.abs(mesh_and_coat(first)[1] - mesh_and_coat(second)[1]).mean() <= 0.1


def test_generate_lock_redraw_drag_and_download(studio, server, tmp_path):
    studio.open()
    studio.control("Grazer").check()
    studio.settle()
    studio.page.get_by_label("Candidate 3").click()
    studio.settle()
    first = studio.download()

    studio.press("Lock the shape")
    studio.press("Redraw the coat")
    recoated, before = studio.download(), studio.picture()
    assert same_shape(first, recoated)
    assert not same_coat(first, recoated)

    studio.drag(studio.sliders("Shape").first, 0.7, 1.0)
    edited = studio.download()
    assert list(recipe_in(edited)["edits"].values()) == [1]
    assert not same_shape(recoated, edited)
    assert same_coat(recoated, edited)
    assert studio.picture() != before
    (tmp_path / "a.glb").write_bytes(edited)
    assert validate(tmp_path) == {"a.glb": []}

    studio.press("Undo")  # The whole drag is one step.
    assert studio.download() == recoated
    studio.press("Redo")
    studio.page.reload()  # The address holds the recipe.
    studio.settle()
    assert same_animal(studio.download(), edited)
    names = zipfile.ZipFile(io.BytesIO(studio.download("Download OBJ"))).namelist()
    assert any(name.endswith(".obj") for name in names)

    assert studio.errors == []
    with server.client() as client:
        eventually(lambda: client.get("/jobs").json()["total"] == 0)
        public = [
            re.sub("{.*?}", "[^/]+", path) for path in client.get("/openapi.json").json()["paths"]
        ]
    origin = re.escape(studio.origin)
    allowed = rf"blob:.*|{origin}({'|'.join(['/', '/studio/.*', *public])})(\?.*)?"
    assert [r.url for r in studio.requests if not re.fullmatch(allowed, r.url)] == []


def test_a_mixed_factor_starts_from_the_animal_and_stays_when_locked(studio):
    studio.open(species="grazer", seed=1)
    studio.press("Redraw the shape")
    own = studio.download()

    studio.control("Borrow the shape from").select_option("Rooter")
    studio.settle()
    assert not same_shape(studio.download(), own)
    mix = studio.control("Shape").get_by_label("Mix")
    mix.fill("0")
    assert same_shape(studio.download(), own)  # without waiting for the viewer
    mix.fill("0.5")
    mixed = studio.download()

    studio.press("Lock the shape")
    assert studio.button("Redraw the shape").is_disabled()
    studio.press("Redraw unlocked")
    studio.press("New candidates")
    studio.page.get_by_label("Candidate 2").click()
    studio.settle()
    other = studio.download()
    assert recipe_in(other)["seed"] != 1
    assert same_shape(other, mixed)
    assert not same_coat(other, mixed)
    assert studio.errors == []


def test_a_locked_coat_goes_with_the_animal_to_another_species(studio):
    studio.open(species="grazer", seed=2)
    first = studio.download()

    studio.press("Lock the coat")
    studio.control("Rooter").check()
    studio.settle()

    assert studio.address["species"] == studio.address["shape.species"] == "rooter"
    assert same_coat(studio.download(), first)


def test_a_link_between_two_animals_gets_a_slider(studio):
    studio.open(species="grazer", seed=8, **{"toward.species": "rooter"})
    halfway = studio.download()

    studio.page.get_by_role("slider", name="Mix").fill("0")
    at_zero = studio.download()
    studio.press("Drop the second animal")

    assert same_animal(studio.download(), at_zero)
    assert not same_shape(halfway, at_zero)
    assert studio.errors == []


def test_clips_play_and_a_still_animal_costs_no_frames(studio):
    studio.page.add_init_script(
        "const request = requestAnimationFrame; window.frames_ = 0;"
        "requestAnimationFrame = (f) => (/draw/.test(f) && window.frames_++, request(f));"
    )
    studio.open(species="grazer", seed=3)
    studio.control("Run").check()
    expect(studio.control("Time")).not_to_have_value("0", timeout=60_000)
    studio.control("Time").fill("0.2")
    early = studio.picture()
    studio.control("Time").fill("0.7")
    assert studio.picture() != early

    frames = studio.page.evaluate("frames_")
    studio.page.wait_for_timeout(300)
    assert studio.page.evaluate("frames_") == frames > 0
    assert studio.errors == []


def test_the_keyboard_reaches_every_control_on_a_narrow_screen(server, browser):
    with studio_of(server, browser, viewport={"width": 320, "height": 640}) as studio:
        studio.open(species="grazer", seed=4)
        page, keys = studio.page, studio.page.keyboard
        controls = page.locator(":is(button, select, input, summary, a, canvas):visible")
        stops = controls.and_(page.locator(":not(:disabled, [type=radio]:not(:checked))"))
        reached = set()
        for _ in range(stops.count() + 1):
            keys.press("Tab")
            reached.add(stops.evaluate_all(IN_SIGHT))
        assert reached - {-1} == set(range(stops.count()))
        assert page.evaluate(
            "[...document.querySelectorAll('html, main')].every(e => e.scrollWidth <= 320)"
        )

        before = studio.picture()
        page.locator("canvas").press("ArrowLeft")
        assert studio.picture() != before
        studio.sliders("Pose").first.press("End")
        studio.settle()
        assert [v for name, v in studio.address.items() if name.startswith("edits.")] == ["1"]
        keys.press("Control+z")
        studio.settle()
        assert not any(name.startswith("edits.") for name in studio.address)


def test_bad_links_and_a_lost_server_say_what_to_do(studio):
    studio.open(species=AWKWARD)
    assert "<img src=x" in studio.notice
    studio.press("Start afresh")
    assert studio.address["species"] in ("grazer", "rooter")

    studio.open(species="grazer", seed=5, model="another", count=10_000)
    assert "for model 'another'" in studio.notice
    studio.press("Use this model")
    address = studio.address
    assert address["seed"] == "5"
    assert max(r.post_data_json["count"] for r in studio.requests if r.method == "POST") == 8

    studio.page.context.set_offline(True)
    studio.press("Redraw the coat")
    assert "cannot be reached" in studio.notice
    assert studio.address == address
    studio.page.context.set_offline(False)
    studio.press("Try again")
    assert studio.address["texture.seed"] != address["texture.seed"]
    assert studio.page.locator("#notice").is_hidden()


def test_without_webgl_the_rest_still_works(studio):
    studio.page.add_init_script("HTMLCanvasElement.prototype.getContext = () => null")
    studio.open(species="rooter", seed=6)

    assert studio.page.get_by_text("needs WebGL").is_visible()
    assert recipe_in(studio.download())["seed"] == 6


def test_a_key_is_asked_for_and_awkward_names_stay_text(tiny_model, browser, tmp_path):
    model = shutil.copytree(tiny_model, tmp_path / "model")
    manifest = json.loads((model / "model.json").read_text())
    del manifest["variants"]["rooter"]
    manifest["variants"][AWKWARD] = ["12"]
    (model / "model.json").write_text(json.dumps(manifest))
    with (
        running(tmp_path, "serve", "--model", model, api_keys=KEY) as server,
        studio_of(server, browser, permissions=["clipboard-read", "clipboard-write"]) as studio,
    ):
        studio.page.goto(studio.origin)
        studio.control("API key").fill("wrong")
        studio.button("Use key").click()
        studio.page.get_by_text("The server refused that key").wait_for()
        studio.control("API key").fill(f" {KEY} ")
        studio.press("Use key")
        studio.errors.clear()  # Browsers log each 401.

        studio.open(species=AWKWARD)
        studio.page.reload()
        studio.settle()
        recipe = recipe_in(studio.download())
        assert (recipe["species"], recipe["variant"]) == (AWKWARD, "12")
        assert studio.page.locator("#title").inner_text() == f"R{AWKWARD[1:]}"

        link, curl, python = map(studio.snippet, ("Link", "curl", "Python"))
        assert link == studio.page.evaluate("location.href")
        assert KEY not in link + curl + python
        environment = os.environ | {"DARTIDE_API_KEY": KEY}
        job = json.loads(subprocess.check_output(["sh", "-c", curl], cwd=tmp_path, env=environment))
        assert job["assets"][0]["recipe"] == recipe
        assert studio.errors == []

        studio.press("Share")
        studio.press("Copy")
        studio.page.get_by_text("Copied").wait_for()
        assert studio.page.evaluate("navigator.clipboard.readText()") == python

    program = f"import dartide; dartide.generate = dartide.Model('model').generate\n{python}"
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    (path,) = (tmp_path / "out").glob("*.glb")
    assert recipe_in(path.read_bytes()) == recipe


def test_any_text_survives_a_link_a_shell_and_python(studio):
    rng = np.random.default_rng(0)
    pieces = [*"'\"\\$`!\n\t\0 %&#=+.{}[]é🦓\u2028a1-", "null", "true", "1e3", "__proto__"]
    texts = ["".join(rng.choice(np.array(pieces, object), rng.integers(1, 4))) for _ in range(300)]
    request = {"edits": {text: text for text in texts if text != "__proto__"}, "list": texts}
    request |= {"root_motion": True, "height": 1e-7}
    studio.page.goto(f"{studio.origin}/studio/logo.svg")

    back, curl, python = studio.page.evaluate(
        """async (json) => {
          const { fromFragment, toFragment } = await import("/studio/address.js");
          const { curl, python } = await import("/studio/snippets.js");
          const request = JSON.parse(json);
          const { hash } = new URL(`http://a/#${toFragment(request)}`);
          return [JSON.stringify(fromFragment(hash.slice(1))), curl(request, ""), python(request)];
        }""",
        json.dumps(request),
    )

    assert json.loads(back) == request
    last_word = 'curl() { for word; do :; done; printf %s "$word"; }'
    assert json.loads(subprocess.check_output(["sh", "-c", f"{last_word}\n{curl}"])) == request
    names = {}
    exec(python.rpartition("dartide.save")[0], names)
    assert names["recipe"] == request


def test_the_benchmark_times_each_factor_s_sliders(studio):
    studio.open(species="grazer", seed=7)

    factor, (whole, network) = next(sliders.moves(studio.page))

    assert factor == "Shape"
    assert whole > network > 0


def test_only_the_page_s_own_files_are_served(server):
    with server.client() as client:
        assert "frame-ancestors 'none'" in client.get("/").headers["content-security-policy"]
        for path in "%2e%2e/__init__.py", "..%2fdeno.lock", "%00", "libraries", "a" * 5000:
            assert client.get(f"/studio/{path}").status_code == 404


def test_the_page_s_code_is_well_typed_and_formatted():
    page = "../../services/api/dartide_api/studio/page/*.{css,html,js,ts}"
    for command in ["tsc"], ["prettier", "--print-width=100", "--check", page]:
        done = subprocess.run(["npx", "--no", "--", *command], cwd=TOOLS, capture_output=True)
        assert done.returncode == 0, (done.stdout + done.stderr).decode()
