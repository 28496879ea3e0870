"""The error for bad input, and the phrases that its messages share."""

from collections.abc import Iterable
lazy import difflib


class InputError(ValueError):
    """The data or the options cannot be evaluated. The message names the cause and the remedy."""


def listed(values: Iterable[object], limit: int = 5) -> str:
    """A few values for a message. `repr` keeps control characters out of terminals."""
    shown = [repr(value) for value in values]
    clipped = [text if len(text) <= 60 else text[:57] + "..." for text in shown[:limit]]
    return ", ".join(clipped) + (", ..." if len(shown) > limit else "")


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known names closest to a mistyped one."""
    choices = list(known)
    close = difflib.get_close_matches(name.lower(), choices, cutoff=0.5)
    return f"Did you mean {listed(close)}?" if close else f"Choose from {listed(choices, 40)}."
