"""Kubernetes versions. A vendor's suffix takes no part in comparisons."""

from __future__ import annotations

import re
from typing import NamedTuple

from .errors import UserError


class Version(NamedTuple):
    major: int
    minor: int
    patch: int

    def __str__(self) -> str:
        return f"v{self.major}.{self.minor}.{self.patch}"


def version_in(text: str) -> Version | None:
    match = re.fullmatch(r"v?([0-9]+)\.([0-9]+)\.([0-9]+)([-+_].*)?", text.strip())
    return Version(*map(int, match.groups()[:3])) if match else None


def parse_version(text: str | None, option: str) -> Version | None:
    """None for an option that is not set."""
    version = version_in(text or "")
    if text and version is None:
        raise UserError(f"{option}: {text!r} is not a full version such as 1.34.3 or v1.34.3.")
    return version
