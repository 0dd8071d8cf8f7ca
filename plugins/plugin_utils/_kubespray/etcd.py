# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What a roll's work does to etcd, where kubespray may be doing it."""

from collections.abc import Iterator

from ...module_utils._model.cluster import Cluster
from ...module_utils._model.errors import UserError
from ...module_utils._model.finding import Finding
from ...module_utils._model.version import version_in
from ...module_utils._operations.plan import PlanRequest
from ...module_utils._plan.etcd_version import KubesprayEtcd, etcd_version_findings
from .._inventories import is_kubespray
from .._play import Play
from .._variables import Variables
from .files import find_kubespray
from .playbook import stops_etcd_together


def etcd_upgrade(
    play: Play, variables: Variables, *, runs_plays: bool, version: str
) -> tuple[str, KubesprayEtcd | None]:
    """Returns the version of etcd that the work installs, or nothing if the distribution chooses, and kubespray's way.

    `runs_plays` says that the work is no task file, and `version` is the Kubernetes that it installs.
    """
    if "--etcd-upgrade=false" in variables.items("kubeadm_upgrade_apply_args"):
        return "unchanged", None
    if not (runs_plays and is_kubespray(play.groups)):
        return "", None
    deployment_type = variables.text("etcd_deployment_type", "host")
    members, in_run = len(play.groups.get("etcd", ())), len(play.hosts_in("etcd"))
    if deployment_type == "kubeadm":  # Each member goes with its node of the control plane.
        return variables.text("etcd_version") if version else "", KubesprayEtcd(members, in_run, stops_members=False)
    if not in_run or not play.selects(["etcd"]):
        return "unchanged", None
    try:
        stops_members = stops_etcd_together(find_kubespray(variables.text("kubespray_dir")), deployment_type)
    except UserError:
        stops_members = None
    return variables.text("etcd_version"), KubesprayEtcd(members, in_run, stops_members)


def etcd_findings(request: PlanRequest) -> Iterator[Finding]:
    """Judges etcd's step in a run that drains no node, and so has no plan."""
    reports, wanted = request.health.etcd_reports or {}, version_in(request.etcd_version)
    return etcd_version_findings(Cluster(), reports, wanted, request.policy, request.kubespray_etcd)
