# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What is known of network plugins, meshes and load balancers, where it bears on a pod's or a node's traffic."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from .image import parse_image
from .pod import Pod
from .raw import Json, dig
from .version import Version, version_in
from .workload import Workload

METALLB_OBEYS_EXCLUSION_FROM = Version(0, 14, 0, is_channel=True)


def _containers(daemon_set: Workload) -> list[Json]:
    return list(dig(daemon_set.template or {}, "spec", "containers") or ())


def has_cilium(daemon_sets: Iterable[Workload]) -> bool:
    """Tells whether Cilium runs. It resets connections to an endpoint that is removed, but not to a terminating one."""
    return any(item["name"] == "cilium-agent" for daemon_set in daemon_sets for item in _containers(daemon_set))


def is_istio_gateway(pod: Pod) -> bool:
    """Tells whether Istio's proxy runs by itself. Such a gateway learns its listening ports from its Service."""
    return all(container.name == "istio-proxy" for container in pod.spec.containers if container.role == "main")


def old_metallb_speakers(daemon_sets: Iterable[Workload]) -> Iterator[tuple[Workload, Version]]:
    """Finds the speakers that go on announcing from a node that is excluded from the load balancers."""
    for daemon_set in daemon_sets:
        for container in _containers(daemon_set):
            image = parse_image(container.get("image") or "")
            version = version_in(image.tag)
            is_speaker = image.repository.endswith(("metallb/speaker", "metallb-speaker"))
            if is_speaker and version and version < METALLB_OBEYS_EXCLUSION_FROM:
                yield daemon_set, version
