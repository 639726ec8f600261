"""How radscore says no."""

from collections.abc import Iterator
from contextlib import contextmanager


class Refusal(Exception):
    """Input that cannot be used beyond doubt. The message says why, and what to do about it."""


class Incomplete(Refusal):
    """A refusal that more data may lift: a missing series, slice or contour."""


class WrongUsage(Refusal):
    """A command's options do not go together."""


@contextmanager
def naming(subject: str | None) -> Iterator[None]:
    """Says what a refusal is about."""
    try:
        yield
    except Refusal as refusal:
        raise Refusal(f"{subject}: {refusal}" if subject else str(refusal)) from None
