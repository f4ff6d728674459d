"""On a small archive in the game's formats, whose answers can be worked out by hand."""

import io
import struct
from zipfile import ZipFile

import numpy as np
import pytest
from PIL import Image

from dartide_core.gltf.reader import move, read_glb
from dartide_core.spec import DartideError
from dartide_training.zero_ad.library import convert

TABLE = """
format = 1
credit = "The artists"
[bodies."beast/adult"]
actors = ["beast"]
mesh = "body"
skeleton = "bones"
height = 1
props = { brow = "horn" }
"""
BEAST = """<actor><material>basic_trans.xml</material><group>
<variant file="base.xml"><textures><texture name="baseTex" file="red.png"/></textures></variant>
<variant><textures><texture name="baseTex" file="blue.png"/></textures></variant>
<variant><textures><texture name="baseTex" file="red_dead.png"/></textures></variant>
</group></actor>"""
BASE = """<variant><animations>
<animation name="Walk" file="a.dae"/><animation name="Walk" file="b_run.dae"/>
<animation name="walk" file="c.dae"/><animation name="Idle" file="other_skeleton.dae"/>
</animations></variant>"""
HORN = """<actor><group><variant><mesh>horn.dae</mesh>
<textures><texture name="baseTex" file="clear.png"/></textures></variant></group></actor>"""
BONES = """<skeletons><standard_skeleton><bone name="alone"/></standard_skeleton>
<standard_skeleton><bone name="hip"><bone name="head"/></bone></standard_skeleton></skeletons>"""


def place(x, y, z, rotation=(0, 0, 0, 1)):
    return struct.pack("<7f", x, y, z, *rotation)


def listed(items):
    return struct.pack("<I", len(items)) + b"".join(items)


def pmd(points, bones, rest=(), sockets=()):
    vertices = b"".join(
        struct.pack("<8f4B4f", *point, 0, 1, 0, 0.25, 0.25, bone, 255, 255, 255, 1, 0, 0, 0)
        for point, bone in zip(points, bones, strict=True)
    )
    head = struct.pack("<4s4I", b"PSMD", 4, 0, len(points), 1)
    return head + vertices + listed([struct.pack("<3H", 0, 1, 2)]) + listed(rest) + listed(sockets)


def psa(*frames):
    head = struct.pack("<4s3If2I", b"PSSA", 1, 0, 0, 33.3, len(frames[0]), len(frames))
    return head + b"".join(bone for frame in frames for bone in frame)


def dds(colour):
    file = io.BytesIO()
    Image.new("RGBA", (4, 4), colour).save(file, "dds")
    return file.getvalue()


def game_files():
    """A triangle 2 units high whose head is toward -Z. In its clips the head turns about."""
    rest = [place(0, 1, 0), place(0, 3, -2)]
    turned = psa(rest, [rest[0], place(0, 3, -2, (0, 1, 0, 0))])
    brow = listed([bytes([letter]) for letter in b"brow"]) + place(0, 1, 0) + b"\1"
    body = pmd([(0, 1, 0), (2, 1, 0), (0, 3, -4)], [0, 255, 1], rest, [brow])
    colours = {"red": "red", "blue": "blue", "clear": (0, 0, 0, 0)}
    return {
        "actors/beast.xml": BEAST,
        "actors/horn.xml": HORN,
        "variants/base.xml": BASE,
        "skeletons/bones.xml": BONES,
        "meshes/skeletal/body.dae.cached.pmd": body,
        "meshes/horn.dae.cached.pmd": pmd([(0, 0, 0), (2, 0, 0), (0, 0, -2)], [255] * 3),
        "animation/other_skeleton.dae.cached.psa": psa(rest[:1], rest[:1]),
        **{f"animation/{name}.dae.cached.psa": turned for name in ("a", "b_run", "c")},
        **{f"textures/skins/{name}.png.cached.dds": dds(c) for name, c in colours.items()},
    }


def converted(folder, files):
    (folder / "bodies.toml").write_text(TABLE)
    with ZipFile(folder / "public.zip", "w") as archive:
        for name, content in files.items():
            archive.writestr(f"art/{name}", content)
    convert(folder / "public.zip", folder / "library", folder / "bodies.toml")
    return read_glb(folder / "library" / "beast" / "adult.glb")


def test_a_body_stands_in_metres_facing_forward_with_its_prop_coats_and_clips(tmp_path):
    scene = converted(tmp_path, game_files())

    body, horn = scene.surfaces
    assert body.vertices == pytest.approx(np.array([[0, 0, 0], [1, 0, 0], [0, 1, 2]]))
    assert horn.vertices == pytest.approx(np.array([[0, 1.5, 1], [1, 1.5, 1], [0, 1.5, 2]]))
    assert body.uv[0].tolist() == [0.25, 0.75]
    assert [np.argmax(coat.getpixel((0, 0))[:3]) for coat in body.coats] == [0, 2]
    assert [coat.getpixel((0, 0))[3] for coat in horn.coats] == [0, 0]
    assert scene.clips.keys() == {"walk", "walk_2", "run"}
    last = [move(s.vertices, s.nodes, s.weights, scene.clips["walk"][-1]) for s in (body, horn)]
    assert last[0] == pytest.approx(np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0]]), abs=1e-6)
    assert last[1][1] == pytest.approx([-1, 1.5, 1], abs=1e-6)
    assert scene.copyright == "The artists"


@pytest.mark.parametrize("name", [name for name in game_files() if "other" not in name][::2])
def test_a_missing_or_cut_file_is_named_and_leaves_no_library(tmp_path, name):
    files = game_files()
    with pytest.raises(DartideError, match=f"damaged art/{name}"):
        converted(tmp_path, files | {name: files[name][:-9]})
    del files[name]
    with pytest.raises(DartideError, match=f"has no art/{name}"):
        converted(tmp_path, files)
    assert {path.name for path in tmp_path.iterdir()} == {"bodies.toml", "public.zip"}


def test_other_files_and_an_existing_library_are_refused(tmp_path):
    (tmp_path / "game.deb").write_bytes(b"!<arch>")
    with pytest.raises(DartideError, match="not a ZIP file"):
        convert(tmp_path / "game.deb", tmp_path / "library")
    with pytest.raises(DartideError, match="already exists"):
        convert(tmp_path / "game.deb", tmp_path)
