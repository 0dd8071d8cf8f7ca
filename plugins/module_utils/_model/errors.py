# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Errors whose text is written for the user."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """Something that the user can fix. Shown without a traceback."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Returns a sentence that suggests the nearest known word, or "" if none is near."""
    names = sorted(known)
    # A host's long name and its node's short one are far apart by edit distance.
    nearest = [name for name in names if name.lower().split(".")[0] == word.lower().split(".")[0]]
    nearest = nearest or get_close_matches(word, names, n=1, cutoff=0.5)
    return f" Did you mean '{nearest[0]}'?" if nearest else ""
