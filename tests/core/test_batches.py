import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dartide_core.spec import Manifest, RequestError, batch
from dartide_core.spec.batch import Batch, with_seeds
from dartide_core.spec.documents import numbered
from dartide_core.spec.names import safe_name

MANIFEST = Manifest(
    variants={"deer": ("doe", "stag")}, guidance=1, steps=4, credit="", licence="", files={}
)


def orders(*requests, **options):
    return list(Batch(numbered({"species": "deer"} | r for r in requests), MANIFEST, **options))


def seeds(*requests, salt="salt"):
    return [order.recipe.seed for order in orders(*requests, salt=salt)]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Boss_stag-2", "Boss_stag-2"),
        ("Old King", "Old_King"),
        ("ze\u0300bre", "z\xe8bre"),
        ("../x", "x"),
        ("C:\\Windows\\x", "C_Windows_x"),
        ("=1+1", "1_1"),
        ("-rf", "rf"),
        ("nul", "nul_"),
        ("COM1.", "COM1_"),
        ("con.txt", "con_txt"),
        ("..", "deer-1"),
    ],
)
def test_a_name_stays_as_close_as_is_harmless(text, name):
    (order,) = orders({"seed": 1, "name": text})

    assert (order.name, order.label) == (name, text)


@given(st.text(max_size=100))
@settings(derandomize=True, max_examples=300)
def test_any_text_gives_one_short_plain_name(text):
    name = safe_name(text)

    assert re.fullmatch(r"(\w[\w-]*)?", name)
    assert len(name.encode()) <= 160
    assert safe_name(name) == name


def test_no_two_animals_share_a_file_on_any_file_system():
    names = ["Rex", "rex", "REX", "r/ex", "r ex", "rex_LOD1", "Rex_thumbnail", "\xe9", "e\u0301"]
    fields = {"lods": True, "formats": ["glb", "thumbnail"]}

    made = orders(*({"name": name, "seed": n} | fields for n, name in enumerate(names)))

    files = [out.file_name(o.name).lower() for o in made for out in o.recipe.outputs()]
    assert len(set(files)) == len(files) == 4 * len(names)
    assert [order.name for order in made[:2]] == ["Rex", f"rex-{made[1].recipe.digest[:6]}"]


def test_a_count_numbers_the_name_and_a_repeated_animal_keeps_its_own():
    made = orders({"name": "guard", "count": 2}, {"seed": 7}, {"seed": 7, "formats": ["obj"]})

    assert [order.name for order in made] == ["guard-1", "guard-2", "deer-7", "deer-7"]


def test_drawn_seeds_follow_the_salt_and_survive_edits_to_other_rows():
    before = seeds({"name": "a"}, {}, {}, {"name": "b"})

    after = seeds({"height": 2}, {"name": "b", "count": 2}, {"name": "a"}, {}, {})

    assert after[1:] == [before[3], before[3] + 1, *before[:3]]
    assert len(set(before)) == 4
    assert not set(before) & set(seeds({"name": "a"}, {}, {}, salt="other"))


def test_drawn_seeds_never_give_one_animal_twice(monkeypatch):
    monkeypatch.setattr(batch, "_DRAWN_SEEDS", 400)

    assert len(set(seeds(*[{}] * 100, *[{"count": 3}] * 10))) == 130


def test_seeds_drawn_for_a_server_are_the_same():
    requests = [{"count": 2, "lods": True, "name": "a"}, {"seed": 0, "shape": {"seed": 1}}, {}]

    sent = with_seeds(numbered({"species": "deer"} | r for r in requests), "salt")

    assert orders(*sent) == orders(*requests, salt="salt")


def test_the_first_bad_row_is_explained_and_the_next_are_listed():
    with pytest.raises(RequestError) as caught:
        orders({}, {"count": 0}, {}, *[{"variant": "fawn"}] * 1000)

    assert (caught.value.place, caught.value.field) == ("request 2", "count")
    assert str(caught.value).endswith("request 7, request 8 and more")


def test_too_many_animals_are_refused():
    with pytest.raises(RequestError, match=r"^request 3: count: a batch holds at most 20 animals"):
        orders(*[{"count": 10}] * 1000, limit=20)
