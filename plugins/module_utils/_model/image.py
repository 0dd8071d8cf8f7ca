# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""References to container images."""

from __future__ import annotations

from typing import NamedTuple


class Image(NamedTuple):
    registry: str  # empty for Docker Hub's short form
    repository: str
    tag: str
    digest: str

    @property
    def name(self) -> str:
        """What a mirror or a private registry keeps of the repository."""
        return self.repository.rpartition("/")[2]

    def is_same_as(self, other: Image) -> bool:
        """Says whether two images are the same, given that admission webhooks swap the registry and add a digest."""
        if self.digest and other.digest:
            return self.digest == other.digest
        return self.name == other.name and (self.tag == other.tag or "" in (self.tag, other.tag))


def parse_image(text: str) -> Image:
    path, _, digest = text.partition("@")
    registry, _, rest = path.partition("/")
    if not rest or not ("." in registry or ":" in registry or registry == "localhost"):
        registry, rest = "", path
    repository, _, tag = rest.partition(":")
    return Image(registry, repository, tag or ("" if digest else "latest"), digest)
