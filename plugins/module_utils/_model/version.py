# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Kubernetes versions."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from .errors import UserError

_VERSION = re.compile(r"v?([0-9]+)\.([0-9]+)\.([0-9]+)(?:[-_][^+]*)?(?:\+(.*))?")
_MINOR = re.compile(r"v?(1)\.([1-9][0-9])")
_CHANNEL = re.compile(r"([0-9]+)\.([0-9]+)(?:-[a-z]+)?/(?:stable|candidate|beta|edge)")


@dataclass(frozen=True, order=True)
class Version:
    """The build, such as k3s2 in v1.33.4+k3s2, takes no part in comparisons."""

    major: int
    minor: int
    patch: int
    build: str = field(default="", compare=False)
    is_channel: bool = field(
        default=False, compare=False
    )  # a snap channel or a minor version, which any patch release meets

    @property
    def series(self) -> tuple[int, int]:
        return self.major, self.minor

    def is_met_by(self, reported: str) -> bool:
        """Says whether a kubelet that reports this has the version, and its build too if one is wanted."""
        live = version_in(reported)
        if live and self.is_channel:
            return live.series == self.series
        if live is None or live != self:
            return False
        # The kubelet of the k0s release +k0s.0 reports +k0s.
        return not self.build or live.build in (self.build, self.build.partition(".")[0])

    def is_passed_by(self, live: Version) -> bool:
        return live.series > self.series if self.is_channel else live > self

    def __str__(self) -> str:
        if self.is_channel:
            return f"v{self.major}.{self.minor}"
        numbers = f"v{self.major}.{self.minor}.{self.patch}"
        return f"{numbers}+{self.build}" if self.build else numbers


def version_in(text: str) -> Version | None:
    match = _VERSION.fullmatch(text.strip())
    if match is None:
        return None
    return Version(int(match[1]), int(match[2]), int(match[3]), match[4] or "")


def parse_version(text: str | None, option: str, *, may_be_minor: bool = False) -> Version | None:
    """Parses the version or channel in an option. Returns None for an option that is not set."""
    if channel := _CHANNEL.fullmatch(text or "") or (_MINOR.fullmatch(text or "") if may_be_minor else None):
        return Version(int(channel[1]), int(channel[2]), 0, is_channel=True)
    version = version_in(text or "")
    if text and version is None:
        raise UserError(f"{option}: {text!r} is not a full version such as 1.34.3, nor a channel such as 1.34/stable.")
    return version
