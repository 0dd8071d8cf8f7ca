# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Resource quantities, held as whole thousandths so that no sum is rounded."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache

from .errors import UserError

Resources = dict[str, int]

_QUANTITY = re.compile(r"([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))(?:([KMGTPE]i)|([numkMGTPE])|[eE]([+-]?[0-9]{1,3}))?")
_DECIMAL = {"n": -9, "u": -6, "m": -3, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_BINARY = {f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", 1)}
_LARGEST_BINARY = 2**63 - 1


@lru_cache(maxsize=4096)
def parse_quantity(text: str) -> int:
    """Thousandths, rounded away from zero as the API server rounds a resource list."""
    match = _QUANTITY.fullmatch(text)
    if not match:
        raise UserError(f"{text!r} is not a quantity such as 500m, 2 or 1.5Gi.")
    number, binary, decimal, exponent = match.groups()
    value = abs(Fraction(number))
    if binary:
        value = min(value * _BINARY[binary], Fraction(_LARGEST_BINARY))
    else:
        value *= Fraction(10) ** (_DECIMAL[decimal] if decimal else int(exponent or 0))
    return math.ceil(value * 1000) * (-1 if number.startswith("-") else 1)


def parse_resources(raw: Mapping[str, object] | None) -> Resources:
    return {name: parse_quantity(str(value)) for name, value in raw.items()} if raw else {}


def format_quantity(resource: str, thousandths: int) -> str:
    """Formats a quantity for people. Byte counts are rounded to a tenth of their unit."""
    if any(word in resource for word in ("memory", "storage", "hugepages")):
        for suffix, size in reversed(_BINARY.items()):
            if thousandths >= size * 1000:
                return f"{round(thousandths / size / 1000, 1):g}{suffix}"
    return f"{thousandths}m" if thousandths % 1000 else str(thousandths // 1000)


def add_into(total: Resources, more: Mapping[str, int], sign: int = 1) -> None:
    for name, amount in more.items():
        total[name] = total.get(name, 0) + sign * amount


def raise_into(total: Resources, other: Mapping[str, int]) -> None:
    for name, amount in other.items():
        total[name] = max(total.get(name, 0), amount)


def count_or_percent(value: float | str | None) -> int | str | None:
    if isinstance(value, str) and value.endswith("%"):
        return f"{int(value[:-1])}%"
    return None if value is None else int(value)


def scaled(value: int | str, total: int, *, round_up: bool) -> int:
    """Returns the count that a value stands for, which is either a number or a percentage of `total`."""
    if isinstance(value, int) or not value.endswith("%"):
        return int(value)
    share = int(value[:-1]) * total
    return -(-share // 100) if round_up else share // 100
