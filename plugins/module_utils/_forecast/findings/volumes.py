# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Which emptyDir and hostPath volumes hold data, and which are scratch. Where the signs conflict, it is data."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..._model import ecosystem
from ..._model.pod import Pod
from ..._model.spec import EmptyDir, Mount


def _words(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"(?:^|[/_.-])(?:{'|'.join(patterns)})(?:[/_.-]|$)", re.IGNORECASE)


_KNOWN_VOLUMES = re.compile("|".join(ecosystem.SCRATCH_VOLUMES))
_SIDECARS = re.compile("|".join(ecosystem.SIDECAR_CONTAINERS))
_DATA = _words(
    r"\w*data(?:dir|base)?|db|tsdb|wal|journal|storage|store|backups?|dumps?|uploads?",
    r"(?:kafka|kraft-combined|commit|bin|raft|txn)[-_]?logs?",  # a broker's log
)
_SCRATCH = _words(r"te?mp(?:dir|fs)?|scratch|caches?|sock|sockets?|plugins?|logs?|pids?")
_CONFIGURATION = _words(r"etc|conf|config(?:s|dir|uration)?|cfg|certs?|secrets?|tls", r"[\w-]+\.d")
_USERS_FILES = _words(r"media|attachments?|avatars?|photos?|images?|videos?|documents?|content|files")
_HOME = re.compile(r"(?:/root|/home/[^/]+)(?:/\..*)?")
_RUNTIME_PATH = re.compile(r"(?:/var)?/run(?:/|$)|/dev/shm(?:/|$)|/csi(?:/|$)")


class DataVolume(NamedTuple):
    name: str
    path: str  # the mount at fault


def data_volumes(pod: Pod) -> list[DataVolume]:
    """Returns the emptyDir volumes whose contents someone may miss. A pod that finished or never started has none."""
    volumes = pod.spec.volumes.empty_dirs
    if not volumes or pod.phase != "Running" or pod.annotations.get(ecosystem.SAFE_TO_EVICT) == "true":
        return []
    declared = {name.strip() for name in pod.annotations.get(ecosystem.SAFE_VOLUMES, "").split(",")}
    unknown = (volume for volume in volumes if volume.name not in declared and not _is_known(pod, volume))
    return [DataVolume(volume.name, mount.path) for volume in unknown if (mount := _data_mount(pod, volume))]


def data_host_paths(pod: Pod) -> list[DataVolume]:
    """Returns the hostPath volumes that seem to hold data, with their paths on the node."""
    found = []
    for volume in pod.spec.volumes.host_paths:
        written = (mount for mount in volume.mounts if not mount.read_only and not mount.only_at_start)
        says_data = (bool(_DATA.search(mount.path)) or not _is_scratch_path(mount) for mount in written)
        if any(says_data) and not re.fullmatch(ecosystem.NODE_DIRECTORIES, volume.path):
            found.append(DataVolume(volume.name, volume.path))
    return found


def _is_known(pod: Pod, volume: EmptyDir) -> bool:
    if _KNOWN_VOLUMES.fullmatch(volume.name):
        return True
    component = pod.labels.get(ecosystem.COMPONENT_LABEL, "")
    if re.fullmatch(ecosystem.STATELESS_COMPONENTS, component):
        return True
    return any(
        re.fullmatch(volumes, volume.name) and any(re.fullmatch(program, app) for app in pod.programs)
        for program, volumes in ecosystem.SCRATCH_VOLUMES_OF.items()
    )


def _data_mount(pod: Pod, volume: EmptyDir) -> Mount | None:
    own = [mount for mount in volume.mounts if not _SIDECARS.fullmatch(mount.container)]
    mounts = [mount for mount in own if not mount.only_at_start] or own
    if all(mount.read_only for mount in mounts):
        return None
    others = [mount for mount in mounts if not _is_scratch_path(mount)]
    if volume.in_memory:
        return next((mount for mount in others if _DATA.search(mount.path) or _is_in_a_data_root(pod, mount)), None)
    called_data = [mount for mount in mounts if _DATA.search(mount.path) or _DATA.search(volume.name)]
    if called_data:
        return next((mount for mount in called_data if not _is_scratch_path(mount)), called_data[0])
    for mount in others:
        if _is_in_a_data_root(pod, mount):
            return mount
    if not others or all(_only_supports_a_claim(pod, volume, mount) for mount in others):
        return None
    if _SCRATCH.search(volume.name) or any(mount.path == "/tmp" for mount in mounts):
        return None
    is_filled_at_start = any(mount.only_at_start for mount in own)
    if _CONFIGURATION.search(volume.name) and (is_filled_at_start or len(mounts) > 1):
        return None
    return others[0]


def _only_supports_a_claim(pod: Pod, volume: EmptyDir, mount: Mount) -> bool:
    """Tells whether the pod keeps its data on a claim, and this mount looks like the program's own working space."""
    if not _keeps_data_on_a_claim(pod) or _USERS_FILES.search(mount.path) or _USERS_FILES.search(volume.name):
        return False
    is_shared = len({other.container for other in volume.mounts}) > 1  # one container prepares it for another
    is_the_programs = bool(_HOME.fullmatch(mount.path)) or mount.path.startswith(("/opt/", *ecosystem.DATA_ROOTS))
    return is_shared or is_the_programs or _surrounds_a_claim(pod, mount)


def _surrounds_a_claim(pod: Pod, mount: Mount) -> bool:
    return any(path.startswith(f"{mount.path}/") for path in pod.spec.volumes.claim_paths)


def _is_in_a_data_root(pod: Pod, mount: Mount) -> bool:
    roots = ecosystem.SYSTEM_DATA_ROOTS if _keeps_data_on_a_claim(pod) else ecosystem.DATA_ROOTS
    return mount.path.startswith(roots) and not _surrounds_a_claim(pod, mount)


def _is_scratch_path(mount: Mount) -> bool:
    if _RUNTIME_PATH.match(mount.path):
        return True
    if mount.path.startswith(ecosystem.DATA_ROOTS):
        return bool(re.search(r"/(?:te?mp|caches?|sockets?)(?:/|$)", mount.path))
    if mount.path == "/config":  # where many applications for the home keep everything, their database too
        return False
    return bool(_SCRATCH.search(mount.path) or _CONFIGURATION.search(mount.path))


def _keeps_data_on_a_claim(pod: Pod) -> bool:
    return bool(pod.spec.volumes.claims and pod.spec.volumes.written)
