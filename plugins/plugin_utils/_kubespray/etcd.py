# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What a roll's work does to etcd, where kubespray may be doing it."""

from collections.abc import Iterable, Iterator, Mapping

from ...module_utils._model.cluster import Cluster
from ...module_utils._model.errors import UserError
from ...module_utils._model.finding import Finding
from ...module_utils._model.observations import EtcdReport
from ...module_utils._model.text import listed
from ...module_utils._model.version import version_in
from ...module_utils._operations.plan_request import PlanRequest
from ...module_utils._plan.etcd_version import KubesprayEtcd, etcd_version_findings
from ...module_utils._plan.kubespray.outlook import findings_with_no_drain
from .._inventories import is_kubespray
from .._play import Play
from .._roll.settings import Driver
from .._roll.work import Work
from .._variables import Variables
from .files import find_kubespray
from .stock import stops_etcd_together


def etcd_upgrade(play: Play, variables: Variables, work: Work, driver: Driver) -> tuple[str, KubesprayEtcd | None]:
    """Returns the etcd that the work installs, or nothing if the distribution chooses, and kubespray's way."""
    if "--etcd-upgrade=false" in variables.items("kubeadm_upgrade_apply_args"):
        return "unchanged", None
    runs_plays = driver.runs_kubespray or bool(work.version and not work.task_file)
    if not (runs_plays and is_kubespray(play.groups)):
        return "", None
    deployment_type = variables.text("etcd_deployment_type", "host")
    members, in_run = len(play.groups.get("etcd", ())), len(play.hosts_in("etcd"))
    if deployment_type == "kubeadm":  # Each member goes with its node of the control plane.
        return variables.text("etcd_version") if work.version else "", KubesprayEtcd(
            members, in_run, stops_members=False
        )
    if not in_run or not play.selects(["etcd"]):
        return "unchanged", None
    try:
        stops_members = stops_etcd_together(find_kubespray(variables.text("kubespray_dir")), deployment_type)
    except UserError:
        stops_members = None
    return variables.text("etcd_version"), KubesprayEtcd(members, 1 if driver.is_ours else in_run, stops_members)


def findings_without_a_plan(request: PlanRequest) -> Iterator[Finding]:
    """Judges etcd's step and the inventory in a run that drains no node."""
    reports, wanted = request.health.etcd_reports or {}, version_in(request.etcd_version)
    yield from etcd_version_findings(Cluster(), reports, wanted, request.policy, request.kubespray_etcd)
    if request.kubespray:
        yield from map(request.policy.judge, findings_with_no_drain(request.kubespray, reports))


def member_order(hosts: Iterable[str], node_of: Mapping[str, str], reports: Mapping[str, EtcdReport]) -> list[str]:
    """Puts a member that is down first, as the others need it, and the leader last, so that it changes only once."""

    def rank(host: str) -> tuple[bool, bool]:
        report = reports.get(node_of.get(host, ""), EtcdReport())
        return report.healthy or not report.asked, report.leader

    return sorted(hosts, key=rank)


def why_not_restart(node: str, reports: Mapping[str, EtcdReport]) -> str:
    """Returns why etcd cannot spare this member now, or nothing. With fewer than three, no moment is better."""
    own = reports.get(node, EtcdReport())
    voters = [member for member in own.members if not member.learner]
    down = [member.name for member in voters if not member.healthy]
    left, quorum = len(voters) - len(down) - 1, len(voters) // 2 + 1
    if not own.healthy or not down or left >= quorum:
        return ""
    return (
        f"Without {node}, etcd has {left} of {len(voters)} members and needs {quorum}. "
        f"First bring {listed(down)} back into service, or leave etcd as it is with --skip-tags etcd."
    )
