# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""All that a check of readiness may look at, and what it answers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..._health.issue import about_cluster
from ..._model.add_ons import ADD_ONS, AddOn
from ..._model.cluster import Cluster
from ..._model.finding import INFO, Finding
from ..._model.observations import EtcdReport, HelmRelease, KubeletFacts
from ..._model.version import Version

OK, PROBLEM, UNKNOWN, NOT_CHECKED = "ok", "problem", "unknown", "not checked"
OFFLINE = "a snapshot does not show that"


@dataclass(frozen=True)
class Facts:
    """A string in place of a value is the reason why it could not be read."""

    cluster: Cluster
    target: Version | None = None
    add_ons: Sequence[AddOn] = tuple(ADD_ONS)
    releases: Sequence[HelmRelease] | str = OFFLINE
    api_metrics: str = ""
    why_no_metrics: str = OFFLINE
    api_certificate: float | str = OFFLINE  # when it expires
    kubelets: Mapping[str, KubeletFacts] = field(default_factory=dict)
    etcd_reports: Mapping[str, EtcdReport] = field(default_factory=dict)
    etcd_quota: int = 0  # by the flags of its static pods
    versions_after: Mapping[str, str] = field(default_factory=dict)  # what the work installs, by repository

    @property
    def why_no_member(self) -> str:
        return OFFLINE if self.cluster.from_file else "no member of etcd told of that on its host"


class Row(NamedTuple):
    subject: str
    state: str
    detail: str
    finding: Finding | None = None
    version: str = ""


def unread(facts: Facts, subject: str, why: str) -> Row:
    """Returns the row of a check that needs a version and was not made.

    It has a finding only where a live cluster was asked in vain.
    """
    if facts.target is None:
        return Row(subject, NOT_CHECKED, "no version is wanted")
    finding = about_cluster(subject, "not_checked", f"{subject} were not checked: {why}.", "See docs/rbac.md.", INFO)
    return Row(subject, NOT_CHECKED, why, None if facts.cluster.from_file else finding)
