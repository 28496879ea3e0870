"""A SQL expression that Python's operators extend, so that a formula can print itself as SQL."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

from polars_imb.metrics.dialects import dialect

_OR, _AND, _COMPARE, _ADD, _MULTIPLY, _ATOM = range(6)
_NOT_ZERO = re.compile(r"nullif\(|[1-9][\d.D]*$")


def _operator(symbol: str, binding: int, *, reflected: bool = False) -> Callable[[Sql, object], Sql]:
    def apply(self: Sql, other: object) -> Sql:
        left, right = (literal(other), self) if reflected else (self, literal(other))
        if symbol == "*" and left.text == right.text and (square := dialect.get().square):
            return Sql(square.format(left.bracketed()))
        if symbol == "/" and (divisor := dialect.get().divisor) and not _NOT_ZERO.match(right.text):
            right = Sql(divisor.format(right))
        # Floating point is not associative, so an equally tight right side keeps its brackets.
        left_text = left.bracketed(binding + (binding == _COMPARE))
        return Sql(f"{left_text} {symbol} {right.bracketed(binding + 1)}", binding, binding <= _COMPARE)

    return apply


@dataclass(frozen=True, eq=False)
class Sql:
    text: str
    binding: int = _ATOM
    is_flag: bool = False  # known to be Boolean

    def __str__(self) -> str:
        return self.text

    def bracketed(self, binding: int = _ATOM) -> str:
        return self.text if self.binding >= binding else f"({self.text})"

    def __neg__(self) -> Sql:
        return Sql(f"-{self.bracketed()}", _ADD)

    __add__ = _operator("+", _ADD)
    __radd__ = _operator("+", _ADD, reflected=True)
    __sub__ = _operator("-", _ADD)
    __rsub__ = _operator("-", _ADD, reflected=True)
    __mul__ = _operator("*", _MULTIPLY)
    __rmul__ = _operator("*", _MULTIPLY, reflected=True)
    __truediv__ = _operator("/", _MULTIPLY)
    __rtruediv__ = _operator("/", _MULTIPLY, reflected=True)
    __lt__ = _operator("<", _COMPARE)
    __le__ = _operator("<=", _COMPARE)
    __gt__ = _operator(">", _COMPARE)
    __ge__ = _operator(">=", _COMPARE)
    __and__ = _operator("AND", _AND)
    __or__ = _operator("OR", _OR)


def literal(value: object) -> Sql:
    """A Python constant as SQL. Text is quoted, and a float arrives with every bit."""
    match value:
        case Sql():
            return value
        case None:
            return Sql("NULL")
        case bool():
            return Sql(str(value).lower())
        case str():
            return Sql(dialect.get().string(value))
        case float() if not math.isfinite(value):
            return Sql(f"CAST('{value}' AS {dialect.get().double})")
        case int() | float():
            text = repr(float(value) if isinstance(value, float) else value)
            # Without an exponent a long fraction is read as a DECIMAL, and may round to another double.
            if isinstance(value, float):
                text += dialect.get().float_suffix or "e0" * (len(text) > 8 and "e" not in text)
            return Sql(text, _ADD if text.startswith("-") else _ATOM)
    raise TypeError(f"{value!r} has no SQL spelling")


def spelled(template: str, *values: object, is_flag: bool = False) -> Sql:
    """A template, filled. It may name the dialect's types, as `{dialect.double}`."""
    return Sql(template.format(*map(literal, values), dialect=dialect.get()), is_flag=is_flag)
