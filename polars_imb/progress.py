"""Lets long work say how far it is, without knowing who listens."""

from collections.abc import Callable
from contextvars import ContextVar

# Called with what is being done, how many parts are finished, and how many there are.
type Listener = Callable[[str, int, int], None]

listener: ContextVar[Listener] = ContextVar("listener", default=lambda _work, _done, _total: None)
