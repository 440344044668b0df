"""Turns config tables into typed settings, with errors that a user can act on."""

import difflib
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import msgspec

from robotrl.core.errors import ConfigError

Table = TypeVar("Table", bound=msgspec.Struct)

_TYPE_WORDS = {
    "`float`": "a number",
    "`int`": "a whole number",
    "`str`": "text",
    "`bool`": "true or false",
    "`array`": "a list",
    "`object`": "a table",
}


def unknown_name(kind: str, name: str, known: Iterable[str]) -> ConfigError:
    choices = sorted(known)
    nearest = difflib.get_close_matches(name.lower(), choices, n=1)
    if nearest:
        return ConfigError(f"Unknown {kind} {name!r}. Did you mean {nearest[0]!r}?")
    remedy = f"Choose from: {', '.join(choices)}." if choices else "Remove it."
    return ConfigError(f"Unknown {kind} {name!r}. {remedy}")


def parse_table(kind: type[Table], table: Mapping[str, Any], name: str = "") -> Table:
    """Checks one table against a Struct. `name` is the table's, or empty at the top level."""
    prefix = f"[{name}] " if name else ""
    for key, value in table.items():
        if key not in kind.__struct_fields__:
            raise unknown_name(f"{prefix}key", key, kind.__struct_fields__)
        if isinstance(value, float) and not math.isfinite(value):
            raise ConfigError(f"{prefix}{key} = {value} is not a finite number. Give one.")
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$.")
        problem = problem.replace(" | null", "")
        for term, words in _TYPE_WORDS.items():
            problem = problem.replace(term, words)
        key = re.split(r"[.\[`]", path)[0]
        setting = f"{key} = {table[key]!r:.80} is wrong. " if key in table else ""
        raise ConfigError(f"{prefix}{setting}{problem.rstrip('.')}.") from None
