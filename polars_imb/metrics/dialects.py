"""Where the engines' SQL differs. Each entry is a template, and the defaults are DuckDB's."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass


def _quoted(mark: str) -> Callable[[str], str]:
    return lambda text: mark + text.replace(mark, mark * 2) + mark


_double_quoted, _single_quoted = _quoted('"'), _quoted("'")


@dataclass(frozen=True, kw_only=True)
class Dialect:
    # Names and constants.
    name: Callable[[str], str] = _double_quoted
    string: Callable[[str], str] = _single_quoted
    float_suffix: str = ""
    double: str = "DOUBLE"
    text: str = "VARCHAR"
    # Numbers. Division by zero and a result out of range must not raise an error.
    flag_as_double: str = "CAST({} AS DOUBLE)"
    without_nan: str = "nullif({}, 'NaN')"
    is_single: str = "(typeof({}) = 'FLOAT')"
    divisor: str | None = None
    square: str | None = None
    exp: str = "exp({})"
    power: str = "power({}, {})"
    floor: str = "floor({})"
    hash: str = "hash({})"
    pick: str = "CAST(hash(xor(hash({0}), {1})) % {2} AS BIGINT)"  # from a seed and a place, below a count
    # Lists.
    listed: str = "[{}]"
    doubles: str = "CAST('[{}]' AS DOUBLE[])"  # as text, which is parsed far faster than literals are
    element: str = "{}[{} + 1]"
    size: str = "len({})"
    contains: str = "list_contains({}, {})"
    intersection: str = "list_intersect({}, {})"
    set_of: str = "list_distinct(list_transform({0}, lambda imb_member: {1}))"
    without_nulls: str = "list_filter({}, lambda imb_member: imb_member IS NOT NULL)"
    unnest: str = "unnest({})"
    zipped: str | None = None  # where several unnests in one SELECT do not move in step
    # How many of the `width` ascending edges after the `first` a score reaches. Halving takes the `steps`.
    reached: str = (
        "(list_reduce([{steps}], lambda imb_at, imb_step: imb_at + CASE WHEN {edges}[imb_at + imb_step]"
        " <= {score} THEN imb_step ELSE 0 END, CAST({first} AS INTEGER)) - {first})"
    )
    position: str | None = "enum_code(TRY_CAST(CAST({value} AS VARCHAR) AS ENUM({texts})))"  # by hash
    # Queries.
    inlined: str = "AS NOT MATERIALIZED"  # reading the rows again is cheaper than keeping a copy of them
    fence: str = ""  # ends a step, and hides its statistics from the planner
    same: str = "{} IS NOT DISTINCT FROM {}"
    in_bytes: str = 'CAST({} AS VARCHAR) COLLATE "binary"'
    first_group: str = "\\1"  # of a regular expression
    refusal: str = "error({})"
    sorts_fast: bool = True
    searches: bool = True  # whether rows can look into one long list without each copying it
    distributed: bool = False  # a window's partition must then be a small share of the rows


def _postgres_string(text: str) -> str:
    # Without the E, the meaning of a backslash depends on a setting.
    return "E" * ("\\" in text) + _single_quoted(text.replace("\\", "\\\\"))


def _spark_string(text: str) -> str:
    # Backslashes and ${variables} are read by settings, and braces by the Python client.
    plain = not set(text) & set("'\\{}")
    return f"'{text}'" if plain else f"CAST(X'{text.encode().hex()}' AS STRING)"


DUCKDB = Dialect()
POSTGRES = Dialect(
    string=_postgres_string,
    double="DOUBLE PRECISION",
    text="TEXT",
    flag_as_double="CAST(CAST({} AS INTEGER) AS DOUBLE PRECISION)",
    is_single="(pg_typeof({}) = CAST('real' AS regtype))",
    divisor="nullif({}, 0)",
    square=(
        "CASE WHEN abs({0}) < 1e-140 THEN 0 WHEN abs({0}) > 1e150 THEN abs({0}) + 'inf' ELSE {0} * {0} END"
    ),
    exp="CASE WHEN {0} < -700 THEN 0 ELSE exp({0}) END",
    power="CASE WHEN {1} * ln({0}) > 709 THEN 'inf' ELSE power({0}, {1}) END",
    hash="hash_record_extended(ROW({}), 0)",
    pick="abs(hashint8extended({1}, {0}) % {2})",
    listed="ARRAY[{}]",
    doubles="(CAST('{{{}}}' AS DOUBLE PRECISION[]))",
    size="cardinality({})",
    contains="({1} = ANY({0}))",
    intersection="ARRAY(SELECT imb_member FROM unnest({}) imb_member WHERE imb_member = ANY({}))",
    set_of=(
        "CASE WHEN {0} IS NOT NULL THEN"
        " array_remove(ARRAY(SELECT DISTINCT {1} FROM unnest({0}) imb_member ORDER BY 1), NULL) END"
    ),
    without_nulls="array_remove({}, NULL)",
    reached="width_bucket({score}, {edges}[{first} + 1 : {first} + {width}])",
    position="CAST(CAST({positions} AS JSONB) ->> CAST({value} AS TEXT) AS INTEGER)",
    fence="\nOFFSET '0'",  # a bare 0 is cast, and that rules out parallel workers
    same="ARRAY[{}] = ARRAY[{}]",  # as null-safe as the standard's way, but it can be hashed
    in_bytes='CAST({} AS TEXT) COLLATE "C"',
    refusal="CAST({} AS BOOLEAN)",  # the failed cast shows the text
    sorts_fast=False,
)
SPARK = Dialect(
    name=_quoted("`"),
    string=_spark_string,
    float_suffix="D",
    text="STRING",
    without_nan="nanvl({}, NULL)",
    is_single="(typeof({}) = 'float')",
    divisor="nullif({}, 0)",
    floor="CAST(floor({}) AS DOUBLE)",
    hash="xxhash64({})",
    pick="pmod(xxhash64({0}, {1}), {2})",
    listed="array({})",
    doubles="CAST(split('{}', ',') AS ARRAY<DOUBLE>)",
    element="get({}, CAST({} AS INTEGER))",
    size="array_size({})",
    contains="array_contains({}, {})",
    intersection="array_intersect({}, {})",
    set_of="sort_array(array_distinct(array_compact(transform({0}, imb_member -> {1}))))",
    without_nulls="array_compact({})",
    unnest="explode({})",
    zipped="inline(arrays_zip({lists})) AS ({names})",
    reached=(
        "(aggregate(array({steps}), CAST({first} AS INTEGER), (imb_at, imb_step) -> imb_at + CASE WHEN"
        " element_at({edges}, imb_at + imb_step) <= {score} THEN imb_step ELSE 0 END) - {first})"
    ),
    position=None,
    inlined="AS",
    in_bytes="collate(CAST({} AS STRING), 'UTF8_BINARY')",
    first_group="$1",
    refusal="raise_error({})",
    sorts_fast=False,
    distributed=True,
)
DIALECTS: frozendict[str, Dialect] = frozendict(duckdb=DUCKDB, postgres=POSTGRES, spark=SPARK)

# The one that SQL is being written in, so that no formula has to pass it on.
dialect: ContextVar[Dialect] = ContextVar("dialect", default=DUCKDB)
