"""A body that Blender has saved under other conventions is fitted as the original is."""

import dartide
from benchmarks.conventions import TOLERANCE, departures


def test_unit_axes_facing_and_bones_do_not_change_the_fit(tmp_path):
    (path,) = dartide.save(dartide.generate("donkey", seed=1, triangles=3000), tmp_path)

    found = departures(path)

    assert len(found) == 2
    assert max(found.values()) < TOLERANCE
