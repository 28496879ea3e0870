"""The error for bad input, and the phrases that its messages share."""

import re
from collections.abc import Iterable
lazy import difflib


class InputError(ValueError):
    """The data or the options cannot be evaluated. The message names the cause and the remedy."""

    def __init__(self, message: str) -> None:
        super().__init__(without_secrets(message))


def listed(values: Iterable[object], limit: int = 5) -> str:
    """A few values for a message. `repr` keeps control characters out of terminals."""
    shown = [without_secrets(repr(value)) for value in values]
    clipped = [text if len(text) <= 60 else text[:57] + "..." for text in shown[:limit]]
    return ", ".join(clipped) + (", ..." if len(shown) > limit else "")


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known names closest to a mistyped one."""
    choices = list(known)
    close = difflib.get_close_matches(name.lower(), choices, cutoff=0.6)
    return f"Did you mean {listed(close)}?" if close else f"Choose from {listed(choices, 40)}."


def first_line(error: Exception) -> str:
    return without_secrets(str(error).strip().partition("\n")[0])


def without_secrets(text: str) -> str:
    """Hides the password and the query of each address, and the values of keys such as `password=`."""
    text = re.sub(r"(://[^:/@\s]*:)[^\n]*@", r"\1***@", text)
    text = re.sub(r"(://[^\s?'\"]*\?)[^\s'\"]*=[^\s'\"]*", r"\1***", text)
    return re.sub(r"(?i)(password\s*=\s*)(\\?'[^']*'|[^\s'\"]+)", r"\1***", text)
