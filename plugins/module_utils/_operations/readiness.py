# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Gathers what the checks of readiness look at."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from .._kube import helm, probes
from .._kube.api import Api
from .._kube.reader import parallel_map
from .._model.cluster import Cluster
from .._model.observations import EtcdReport, KubeletFacts
from .._model.version import Version
from .._plan.breakage import crosses
from .._plan.readiness.add_ons import with_users_rows
from .._plan.readiness.facts import OFFLINE, Facts


def gather(
    api: Api | None,
    cluster: Cluster,
    due: Iterable[str],
    target: Version | None,
    add_ons: Sequence[object],
    etcd_reports: Mapping[str, EtcdReport],
) -> Facts:
    facts = Facts(
        cluster,
        target,
        add_ons=with_users_rows(add_ons),
        kubelets=_kubelets(api, cluster, list(due), target),
        etcd_reports=etcd_reports,
    )
    if api is None:
        return replace(facts, releases=helm.saved_releases(cluster.other_objects.get("Secret", ())) or OFFLINE)
    metrics, why_no_metrics = probes.api_metrics(api)
    return replace(
        facts,
        releases=helm.live_releases(api) if target else [],
        api_metrics=metrics,
        why_no_metrics=why_no_metrics,
        api_certificate=api.certificate_expiry(),
        etcd_quota=probes.etcd_quota(api) if cluster.static_pods("etcd") else 0,
    )


def _kubelets(api: Api | None, cluster: Cluster, names: list[str], target: Version | None) -> dict[str, KubeletFacts]:
    def ask(name: str) -> KubeletFacts:
        node = cluster.nodes[name]
        if api is None or not node.ready:
            return KubeletFacts(error="the node is not Ready" if api else OFFLINE)
        changes_version = target is not None and not target.is_met_by(node.kubelet_version)
        changes_minor = target is not None and crosses(node, target, target.minor)
        return probes.kubelet_facts(api, name, changes_version=changes_version, changes_minor=changes_minor)

    return dict(zip(names, parallel_map(ask, names, 16) if api else map(ask, names)))
