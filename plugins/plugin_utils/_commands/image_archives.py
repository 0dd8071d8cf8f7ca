# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Decides which image archives of a k3s or RKE2 release take the place of those that a node has."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from ...module_utils._model.errors import UserError
from ...module_utils._model.raw import Json, dig
from ...module_utils._model.version import parse_version
from .._play import Play

_RKE2_ARCHIVE = re.compile(r"rke2-images(-[-\w]+)?\.(linux-\w+)\.tar(\.gz|\.zst)?")
# From this minor version, RKE2's main archives hold Traefik, and ingress-nginx has an archive of its own.
_TRAEFIK_IN_CORE = 36
_MAIN, _CORE, _TRAEFIK, _NGINX = "", "-core", "-traefik", "-ingress-nginx"


def new_archives(names: Iterable[str], minor: int, *, runs_ingress_nginx: bool) -> list[str]:
    """Returns the names of the new release's archives that hold the same images as these."""
    unchanged, endings = [], {}
    for name in sorted(names):
        if found := _RKE2_ARCHIVE.fullmatch(name):
            # RKE2's install script can unpack an archive to a plain .tar, which no release has.
            endings[found[1] or _MAIN] = f".{found[2]}.tar{found[3] or '.zst'}"
        else:
            unchanged.append(name)
    if minor >= _TRAEFIK_IN_CORE:
        main_ending = endings.get(_MAIN) or endings.get(_CORE)
        if main_ending and runs_ingress_nginx:
            endings.setdefault(_NGINX, main_ending)
        traefik_ending = endings.pop(_TRAEFIK, None)
        if traefik_ending and not main_ending:
            endings[_CORE] = traefik_ending
    return sorted([*unchanged, *(f"rke2-images{part}{ending}" for part, ending in endings.items())])


def choose_image_archives(play: Play) -> Json:
    """Returns the names to download, the paths that they replace, and those of the paths that no new one overwrites."""
    variables = play.variables(play.host)
    version = parse_version(variables.text("__rancher_version"), "The version")
    if version is None:
        raise UserError("The image archives cannot be chosen without a version.")
    files = dig(variables.value("__rancher_images"), "files") or ()
    name_of = {file["path"]: PurePosixPath(file["path"]).name for file in files}
    runs_ingress_nginx = bool(dig(variables.value("__rancher_ingress_nginx"), "matched"))
    names = new_archives(name_of.values(), version.minor, runs_ingress_nginx=runs_ingress_nginx)
    obsolete = [path for path, name in name_of.items() if name not in names]
    return {"names": names, "replaced": sorted(name_of), "obsolete": sorted(obsolete)}
