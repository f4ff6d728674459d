import numpy as np
import pytest

from dartide_training.evaluation.distances import coat_distances, shape_distances

BOX = np.array([[0, 0, 0], [1, 2, 4], [0.5, 1, 2], [0, 2, 0]], np.float32)


def test_size_and_place_are_no_variety_of_shape():
    assert shape_distances([BOX, BOX * 3 + 5]).item() == pytest.approx(0)
    assert shape_distances([BOX, BOX * 3 + 5], stretch=False).item() == pytest.approx(0)


def test_proportions_count_only_where_they_are_kept():
    wide = BOX * [2, 1, 1]

    assert shape_distances([BOX, wide]).item() == pytest.approx(0)
    # Three of the twelve coordinates move by an eighth of the longest side.
    assert shape_distances([BOX, wide], stretch=False).item() == pytest.approx(100 / 8 / 2)


def test_shape_distance_is_the_rms_for_a_coordinate_in_percent():
    moved = BOX.copy()
    moved[2, 2] += 1  # A quarter of that side, in one coordinate of twelve.

    assert shape_distances([BOX, moved]).item() == pytest.approx(25 / 12**0.5)
    assert shape_distances([BOX], [moved, BOX])[0].tolist() == pytest.approx([25 / 12**0.5, 0])


def test_a_tint_is_no_variety_of_coat_and_stripes_are():
    plain = np.full((8, 8, 3), 100, np.uint8)
    tinted, striped = plain + np.uint8([50, 0, 20]), plain.copy()
    striped[::2, :, 0] += 60  # 30 either side of the mean, in one channel of three.

    assert coat_distances([plain, tinted, striped]).tolist() == pytest.approx([0, 10, 10])
    assert coat_distances([striped], [plain, striped])[0].tolist() == pytest.approx([10, 0])


def test_sums_over_full_size_coats_lose_no_precision():
    first, second = np.random.default_rng(0).integers(0, 256, (2, 512, 512, 3), np.uint8)
    difference = first.astype(float) - second
    exact = np.abs(difference - difference.mean(axis=(0, 1))).mean()

    assert coat_distances([first, second]).item() == pytest.approx(exact, abs=0.01)
    assert coat_distances([first], [second]).item() == pytest.approx(exact, abs=0.01)
