# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Which package repository is Kubernetes' own, and where its signing key is."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

_URL = re.compile(r"^(?!\s*#)(?!.*cri-o).*?((?:https?|file):\S*?/v(1\.\d+)/\S*)", re.MULTILINE)
_KEYRING = re.compile(r"signed-by[=:] *(/[^\s\],]+)", re.IGNORECASE)


class Repository(NamedTuple):
    path: str = ""
    url: str = ""  # for the wanted minor version
    keyring: str = ""


def find_repository(files: Mapping[str, str], series: str) -> Repository:
    """Returns the package repository for a minor version, as Kubernetes has one for each.

    `files` has each file's text by its path.
    """
    found = []
    for path, text in sorted(files.items()):
        is_deb822 = path.endswith(".sources")
        for entry in re.split(r"\n\s*\n", text) if is_deb822 else text.splitlines():
            url = _URL.search(entry)
            is_disabled = re.search(r"^enabled: *no", entry, re.IGNORECASE | re.MULTILINE)
            if url and not is_disabled and re.search(r"k8s|kube|core:", f"{path} {url[1]}"):
                keyring = _KEYRING.search(entry)
                wanted = url[1].replace(f"/v{url[2]}/", f"/v{series}/").rstrip("/")
                found.append((url[2] != series, Repository(path, wanted, keyring[1] if keyring else "")))
    return min(found)[1] if found else Repository()
