# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What probes of the API server, the kubelets and etcd report."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from .errors import UserError
from .raw import Json

DEFAULT_ETCD_QUOTA = 2 << 30
_DEPRECATED = re.compile(r"^apiserver_requested_deprecated_apis\{(.*)\} 1$", re.MULTILINE)


class Readiness(NamedTuple):
    failing: tuple[str, ...]  # the names of the /readyz checks that fail


class Disk(NamedTuple):
    name: str
    available: int
    capacity: int


class KubeletFacts(NamedTuple):
    """What a kubelet tells that bears on its next version. Whatever it does not tell is empty."""

    cgroup_version: int = 0
    ending_gates: tuple[str, ...] = ()  # feature gates that it sets, and that are stable or deprecated by now
    disks: tuple[Disk, ...] = ()
    error: str = ""  # why it could not be asked
    certificate_lasts: float | None = None  # in seconds


class HelmRelease(NamedTuple):
    """All that is kept of a release. The rest may hold passwords."""

    namespace: str
    name: str
    apis: tuple[str, ...] = ()  # "APIVERSION KIND" of its objects in beta APIs
    kube_version: str = ""
    is_damaged: bool = False


class ApiInUse(NamedTuple):
    group: str
    version: str
    resource: str
    removed_in: str


class EtcdMember(NamedTuple):
    id: str
    name: str
    healthy: bool
    learner: bool


class EtcdReport(NamedTuple):
    """What the etcd member on one host says of itself and of the others."""

    asked: bool = False
    healthy: bool = False
    error: str = ""  # why it was not asked, or is not healthy
    id: str = ""
    members: tuple[EtcdMember, ...] = ()
    version: str = ""
    size: float = 0  # in bytes, like the quota
    quota: float = 0
    alarms: tuple[str, ...] = ()
    certificate_expires: float = 0
    leader: bool = False

    def as_dict(self) -> Json:
        return {**self._asdict(), "members": [member._asdict() for member in self.members]}


def parse_etcd_reports(raw: Mapping[str, Json] | None) -> dict[str, EtcdReport]:
    try:
        return {name: _etcd_report(report) for name, report in (raw or {}).items()}
    except (KeyError, TypeError):
        raise UserError("etcd_reports: give the result of etcd_member_info for each node name.") from None


def _etcd_report(raw: Json) -> EtcdReport:
    members = tuple(EtcdMember(**member) for member in raw["members"])
    optional = {name: raw[name] for name in EtcdReport._fields[5:] if name in raw}
    return EtcdReport(raw["asked"], raw["healthy"], raw["error"], raw["id"], members, **optional)


def metric_values(metrics: str, name: str) -> list[float]:
    """Returns the value of each series of a metric, from Prometheus's text format."""
    return [float(value) for value in re.findall(rf"\n{name}(?:{{.*}})? (\S+)", f"\n{metrics}")]


def apis_in_use(metrics: str) -> list[ApiInUse]:
    series = (dict(re.findall(r'(\w+)="([^"]*)"', labels)) for labels in _DEPRECATED.findall(metrics))
    fields = ("group", "version", "resource", "removed_release")
    return sorted({ApiInUse(*(labels.get(name, "") for name in fields)) for labels in series})
