# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Reads Helm's releases from their Secrets, and keeps only the names of their APIs."""

from __future__ import annotations

import base64
import gzip
import json
import re
import zlib
from collections.abc import Iterable, Iterator

from .._model.observations import HelmRelease
from .._model.raw import Json, dig
from .api import Api
from .errors import ApiError
from .reader import parallel_map

_TYPE = "helm.sh/release.v1"
_DEPLOYED = {"fieldSelector": f"type={_TYPE}", "labelSelector": "owner=helm,status=deployed"}
_PAGE = 50  # each may take a megabyte
_BETA_API = re.compile(r"""\napiVersion: *["']?([a-z0-9.]+/v\dbeta\d)""")
_KIND = re.compile(r"""\nkind: *["']?([A-Za-z]+)""")


def live_releases(api: Api) -> list[HelmRelease] | str:
    try:
        pages = api.pages("/api/v1/secrets", _DEPLOYED, _PAGE)
        return [release for page in pages for release in parallel_map(_release, page["items"] or (), 2)]
    except ApiError as error:
        return "it needs list on secrets" if error.code == 403 else f"the API server answered {error.code}"


def saved_releases(secrets: Iterable[Json]) -> list[HelmRelease]:
    ours = (secret for secret in secrets if secret.get("type") == _TYPE)
    return [_release(secret) for secret in ours if dig(secret, "metadata", "labels", "status") == "deployed"]


def _release(secret: Json) -> HelmRelease:
    meta = secret["metadata"]
    namespace, name = meta.get("namespace", ""), dig(meta, "labels", "name") or meta["name"]
    try:
        packed = base64.b64decode(base64.b64decode(secret["data"]["release"]))
        release = json.loads(gzip.decompress(packed) if packed.startswith(b"\x1f\x8b") else packed)
        apis = tuple(sorted(set(_beta_apis(release.get("manifest") or ""))))
        return HelmRelease(namespace, name, apis, str(dig(release, "chart", "metadata", "kubeVersion") or ""))
    except (KeyError, TypeError, AttributeError, ValueError, OSError, EOFError, zlib.error):
        return HelmRelease(namespace, name, is_damaged=True)


def _beta_apis(manifest: str) -> Iterator[str]:
    """Yields the API version and kind of each beta document. Only the keys of a document itself are not indented."""
    for document in manifest.split("\n---"):
        if (version := _BETA_API.search(f"\n{document}")) and (kind := _KIND.search(f"\n{document}")):
            yield f"{version[1]} {kind[1]}"
