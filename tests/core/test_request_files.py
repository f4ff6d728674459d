import json

import pytest

from dartide_core.spec import Manifest, RequestError
from dartide_core.spec.documents import (
    MEDIA_TYPES,
    numbered,
    read_body,
    read_file,
    resolve_rows,
)
from dartide_core.spec.fields import CLIPS

MANIFEST = Manifest(
    variants={"deer": ("doe", "stag"), "zebra": ("plains",)},
    guidance=1,
    steps=4,
    credit="",
    licence="",
    files={},
)
REQUESTS = [
    {"species": "deer", "seed": 1234, "texture": {"species": "zebra", "mix": 0.5}},
    {"species": "zebra", "seed": 7, "formats": ["glb", "obj"]},
]
HEADER = "species,seed,texture.species,texture.mix,formats"
CSV = f'{HEADER}\ndeer,1234,zebra,0.5,\nzebra,7,,,"glb,obj"\n'
LINES = "\n".join(map(json.dumps, REQUESTS))


def recipes(content, suffix):
    content = content.encode() if isinstance(content, str) else content
    return resolve_rows(read_body(content, MEDIA_TYPES[suffix.lower()]), MANIFEST)


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        (".json", json.dumps(REQUESTS)),
        (".JSON", json.dumps({"requests": REQUESTS}).encode("utf-8-sig")),
        (".json", json.dumps(REQUESTS).encode("utf-16")),
        (".json", json.dumps(REQUESTS, indent=1).upper()),
        (".json", LINES),
        (".jsonl", json.dumps(REQUESTS, indent=1)),
        (".csv", CSV.replace("\n", ",Notes,# who\n", 1).replace("0.5,", '0.5,,"a\nb",me')),
        (".jsonl", LINES),
        (".jsonl", "\r\n" + LINES.replace("\n", "\r\n \r\n")),
        (".csv", CSV),
        (".csv", CSV.upper().replace("\n", "\r\n").encode("utf-8-sig")),
        (".csv", CSV.replace("\n", "\r")),
        (".csv", CSV.replace(",", "\t").encode("utf-16")),
        (".csv", CSV.replace(",", " , ")),
        (".csv", CSV.replace(",", ";").replace("0.5", "0,5").replace("1234", "1.234")),
        (".csv", "sep=;\n" + CSV.replace(",", ";").replace("7", "7,0")),
        (".csv", "Our herd; all species,,,,\n\n" + CSV.replace("\n", ",\n,,,,,\n")),
        (".csv", CSV.replace("\nzebra", f"\n{HEADER}\nzebra").replace("1234", '"1,234"')),
    ],
)
def test_every_way_of_saving_gives_the_same_recipes(suffix, content):
    assert recipes(content, suffix) == resolve_rows(numbered(REQUESTS), MANIFEST)


@pytest.mark.parametrize(
    ("suffix", "content"), [(".json", '{"species": "deer"}'), (".csv", "Species\ndeer")]
)
def test_a_file_may_hold_one_species_alone(suffix, content):
    assert [recipe.species for recipe in recipes(content, suffix)] == ["deer"]


@pytest.mark.parametrize(
    ("suffix", "content", "message"),
    [
        (".csv", "PK\x03\x04", "this is a workbook or an archive; save the sheet as CSV"),
        (".csv", 'species,name\ndeer,"Rex\nzebra,Zed', "row 2: name: 'Rex\\nzebra,Zed' runs over"),
        (".csv", 'species,name\ndeer,"' + "x\n" * 10**5, "row 2: a cell never ends"),
        (".csv", "species,shape.seed,shape\ndeer,1,x", "row 2: 'shape' is given both whole and"),
        (".json", '{"species": "deer", "Seed": 1, "seed": 2}', "the field 'seed' is given twice"),
        (".json", " \n", "the file holds no request"),
        (".json", "[]", "the file holds no request"),
        (".json", '{\n"species": deer}', "line 2, column 12: not valid JSON"),
        (".json", "[" * 100_000, "the JSON is nested too deeply"),
        (".json", '{"species": "deer", "species": "zebra"}', "the field 'species' is given twice"),
        (".json", '{"requests": [], "seed": 1}', "requests: should be a list, with no other"),
        (".json", '[{"species": "deer"}, "zebra"]', "request 2: a request should be an object"),
        (".jsonl", '{"species": "deer"}\n\n{"species"', "line 3, column 11: not valid JSON"),
        (".jsonl", '\n{"species": "dear"}', "line 2: species: unknown species 'dear'"),
        (".csv", "species\n", "the file holds no request"),
        (".csv", "animal,seed\ndeer,1", 'no header row has a "species" column'),
        (".csv", b"species\nz\xe8bre", "the text is not UTF-8"),
        (".csv", "species,seed,Seed\ndeer,1,2", "row 1: the field 'seed' is given twice"),
        (".csv", "species,sede\ndeer,1", "row 2: unknown field 'sede'; the nearest is 'seed'"),
        (".csv", "Herd\nspecies,seed\ndeer,1\n,2", "row 4: species: is required"),
        (".csv", "species,guidance\ndeer,1,5", "row 2: '5' stands in column 3, which has no name"),
        (".csv", "species;count\ndeer;1.000", "row 2: count: '1.000' could be 1 or 1000"),
        (".csv", "species,seed\ndeer,1.23E+09", "row 2: seed: should be a valid integer"),
        (".csv", "species;lods\ndeer;1,500 900", "row 2: lods: should be from 500"),
        (".csv", "species,shape,shape.seed\ndeer,x,1", "row 2: 'shape' is given both whole and"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_names_the_place_and_the_cause(suffix, content, message):
    with pytest.raises(RequestError) as caught:
        recipes(content, suffix)

    assert str(caught.value).startswith(message)


@pytest.mark.parametrize(
    ("column", "cell", "fields"),
    [
        ("clips", "Death, walk_loop", {"clips": ["walk_loop", "death"]}),
        ("clips", "none", {"clips": []}),
        ("clips", "ALL", {"clips": CLIPS}),
        ("lods", "TRUE", {"lods": [5000, 1500, 500]}),
        ("lods", "no", {}),
        ("lods", "600 / 2000", {"lods": [2000, 600]}),
        ("triangles", "1.000", {"triangles": 1000}),
        ("height", "1,250", {"height": 1.25}),
        ("texture_size", "256", {"texture_size": 256}),
        ("Texture size", "128", {"texture_size": 128}),
        ("root_motion", "TRUE", {"root_motion": True}),
        ("motion.mix", "0,5", {"motion": {"mix": 0.5}}),
    ],
)
def test_a_cell_means_what_its_json_does(column, cell, fields):
    expected = recipes(json.dumps({"species": "deer", "seed": 1} | fields), ".json")

    assert recipes(f"species;seed;{column}\ndeer;1;{cell}", ".csv") == expected


def test_columns_may_nest_twice():
    row = "species;toward.species;toward.texture.seed;edits.Neck\ndeer;zebra;1.234;\u22120,5"

    ((_, data),) = read_body(row.encode(), "text/csv; charset=utf-8")

    toward = {"species": "zebra", "texture": {"seed": "1234"}}
    assert data == {"species": "deer", "toward": toward, "edits": {"neck": "-0.5"}}


@pytest.mark.parametrize("text", [CSV, LINES, json.dumps({"requests": REQUESTS}, indent=0)])
@pytest.mark.parametrize("stated", [None, "application/x-www-form-urlencoded"])
def test_a_body_of_no_useful_type_is_told_from_its_text(text, stated):
    rows = read_body(text.encode(), stated)

    assert resolve_rows(rows, MANIFEST) == resolve_rows(numbered(REQUESTS), MANIFEST)


@pytest.mark.parametrize(
    ("name", "size", "message"),
    [("herd.xlsx", 1, "should end in one of .json, .jsonl"), ("herd.csv", 2**30, "over 32 MiB")],
)
def test_a_file_of_the_wrong_kind_or_size_is_refused(tmp_path, name, size, message):
    with (tmp_path / name).open("wb") as file:
        file.truncate(size)

    with pytest.raises(RequestError, match=message):
        read_file(tmp_path / name)
