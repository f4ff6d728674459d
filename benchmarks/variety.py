"""How far animals are from one another, and from the library's originals."""

from dartide_training.evaluation.distances import coat_distances, shape_distances

__all__ = ["coat_distances", "shape_distances"]
