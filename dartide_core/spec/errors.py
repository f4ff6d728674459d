"""Errors that a user can put right. Each reads as one line."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class DartideError(Exception):
    """A fault in what the user gave us, shown without a traceback."""


class ModelError(DartideError):
    """A model folder is missing or damaged."""


class BrokenAnimal(DartideError):
    """An animal failed inspection, and was not delivered."""

    def __init__(self, name: str, fault: str) -> None:
        super().__init__(f"{name} failed inspection: {fault}; try another seed, or less guidance")


class RequestError(DartideError):
    """A request cannot be met. `field` is dotted, and `place` locates it in a file."""

    def __init__(self, reason: str, field: str | None = None, place: str | None = None) -> None:
        super().__init__(": ".join(part for part in (place, field, reason) if part))
        self.reason, self.field, self.place = reason, field, place

    def at(self, place: str) -> "RequestError":
        return RequestError(self.reason, self.field, place)


@contextmanager
def needing(extra: str, what: str = "this command") -> Iterator[None]:
    """Around imports from an optional extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise DartideError(
            f"{what} needs the {extra} extra ({error.name} is missing): "
            f'run `pip install ".[{extra}]"` in a copy of the repository'
        ) from None


def quoted(value: object) -> str:
    """A user's value, short and free of control characters."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is not among `known`, and which one was probably meant."""
    names = {each.casefold(): each for each in known}
    nearest = difflib.get_close_matches(name[:100].casefold(), names, n=1, cutoff=0)
    choices = ", ".join(names.values())
    return f"unknown {kind} {quoted(name)}; the nearest is {names[nearest[0]]!r} (of {choices})"
