"""Pictures as people save them."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageFile

from dartide_core.pictures import decode, decode_mask, fitted
from dartide_core.spec import BUNDLED, RequestError, read_manifest
from dartide_core.spec.pictures import read_hints

RED, BLUE = (200, 40, 30), (20, 60, 190)


def flag(size=(96, 64)):
    image = Image.new("RGB", size, BLUE)
    image.paste(RED, (0, 0, size[0] // 2, size[1] // 2))
    return image


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def gap(image, other):
    return np.abs(np.asarray(image.convert("RGB"), float) - np.asarray(other.convert("RGB"))).mean()


@pytest.mark.parametrize(
    ("mode", "kind"),
    [("RGB", "jpeg"), ("CMYK", "jpeg"), ("RGB", "png"), ("P", "png"), ("RGBA", "webp")],
)
def test_every_format_and_mode_gives_the_same_colours(mode, kind):
    image = flag().quantize() if mode == "P" else flag().convert(mode)
    assert gap(decode(saved(image, kind, quality=95)).image, flag()) < 3


def test_greys_of_8_and_16_bits_agree():
    grey = flag().convert("L")
    deep = Image.fromarray(np.asarray(grey, np.uint16) * 257)
    assert gap(decode(saved(grey, "png")).image, grey) == 0
    assert gap(decode(saved(deep, "png")).image, grey) <= 1


@pytest.mark.parametrize("kind", ["jpeg", "png", "webp"])
@pytest.mark.parametrize(("orientation", "stored"), [(3, 180), (6, 90), (8, 270)])
def test_exif_turns_the_picture_and_is_then_gone(kind, orientation, stored):
    exif = Image.Exif()
    exif.update({274: orientation, 315: "a photographer"})

    image, size = decode(saved(flag().rotate(stored, expand=True), kind, exif=exif, quality=95))

    assert size == (96, 64)
    assert gap(image, flag()) < 3
    assert not image.info
    assert not image.getexif()


def test_a_large_picture_is_shrunk_and_keeps_its_stated_size():
    image, size = decode(saved(flag((3000, 1500)), "jpeg"))
    assert (image.size, size) == ((1024, 512), (3000, 1500))


@pytest.mark.parametrize("side", [9000, 60_000])
def test_an_oversized_picture_is_refused_before_decoding(side, monkeypatch):
    content = bytearray(saved(flag(), "png"))
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda self: pytest.fail("decoded"))

    with pytest.raises(RequestError, match="picture: is over 67 megapixels"):
        decode(bytes(content))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a whole JPEG, PNG or WebP"),
        (saved(flag(), "gif"), "not a whole JPEG, PNG or WebP"),
        (saved(flag(), "png")[:-60], "damaged or cut short"),
        (saved(flag((96, 20)), "png"), "only 96 x 20 pixels"),
    ],
    ids=["empty", "gif", "cut", "small"],
)
def test_an_unusable_file_is_named(content, message):
    with pytest.raises(RequestError, match=message):
        decode(content)


@pytest.mark.parametrize("style", ["white", "ones", "alpha"])
def test_masks_of_every_style_agree(style):
    marked = np.zeros((64, 96), np.uint8)
    marked[10:40, 20:70] = 1
    layers = {"white": 255 * marked, "ones": marked, "alpha": np.dstack([0 * marked, 255 * marked])}

    mask = decode_mask(saved(Image.fromarray(layers[style]), "png"))

    assert np.array_equal(mask.image, 255 * marked)
    assert fitted(mask, decode(saved(flag((192, 128)), "png"))).getbbox() == (40, 20, 140, 80)
    with pytest.raises(RequestError, match="mask: is 96 x 64 pixels, and the picture 64 x 96"):
        fitted(mask, decode(saved(flag((64, 96)), "png")))


@pytest.mark.parametrize("box", ["1,2,30,40", " (1; 2; 30; 40) ", "1 2 30.0 40", [1, 2, 30, 40]])
def test_a_box_is_read_as_people_type_it(box):
    hints = read_hints(read_manifest(BUNDLED), box, True, {"species": " ZEBRA", "height": "2"})
    assert (hints.box, hints.species, hints.fields) == ((1, 2, 30, 40), "zebra", {"height": 2})


@pytest.mark.parametrize(
    ("box", "fields", "field"),
    [
        ("1,2,3", {}, "box"),
        ("30,2,1,40", {}, "box"),
        ("0,0,inf,nan", {}, "box"),
        (5, {}, "box"),
        (None, {"species": "zebr"}, "species"),
        (None, {"variant": "stag"}, "variant"),
        (None, {"count": 2}, "count"),
        (None, {"engine": "points"}, "engine"),
    ],
)
def test_a_bad_hint_names_its_field(box, fields, field):
    with pytest.raises(RequestError) as refusal:
        read_hints(read_manifest(BUNDLED), box, True, fields)
    assert refusal.value.field == field
