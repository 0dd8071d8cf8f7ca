# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What kubespray's plays will do with a run's tags and its serial."""

from collections.abc import Collection, Sequence
from typing import Any

from ansible.utils.helpers import pct_to_int

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.errors import UserError

_OUR_TAGS = {"preflight", "pre-upgrade", "post-upgrade"}
_KUBELET_TAGS = {"node", "kubelet"}
_CONTROL_PLANE_TAGS = {"control-plane", "master"}


def installs_kubernetes(tags: Collection[str], skipped_tags: Collection[str], *, on_control_plane: bool) -> bool:
    """False for a run such as --tags pre-upgrade,system-upgrade,post-upgrade, which leaves the version as it is."""
    is_narrowed = bool(_OUR_TAGS.intersection(tags)) and "all" not in tags
    for needed in (_KUBELET_TAGS, _CONTROL_PLANE_TAGS) if on_control_plane else (_KUBELET_TAGS,):
        if needed.intersection(skipped_tags) or (is_narrowed and needed.isdisjoint(tags)):
            return False
    return True


def batches_of(hosts: Sequence[str], serial: Any) -> list[list[str]]:
    """As a play with this serial takes them."""
    sizes = list(serial) if isinstance(serial, list) else [serial]
    batches, rest = [], list(hosts)
    while rest:
        wanted = sizes.pop(0) if len(sizes) > 1 else sizes[0]
        try:
            size = pct_to_int(wanted, len(hosts))
        except (TypeError, ValueError):
            raise UserError(f"serial: {wanted!r} is neither a count nor a percentage.") from None
        size = size if size > 0 else len(rest)
        batches.append(rest[:size])
        rest = rest[size:]
    return batches
