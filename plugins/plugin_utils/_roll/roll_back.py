# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What sets a roll apart that takes workers back."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from shlex import join

from ...module_utils._model.errors import UserError
from ...module_utils._model.text import listed
from ...module_utils._model.version import version_in
from .._play import Play
from .._variables import COLLECTION
from .state import Phase, Roll, node_names
from .work import RESTORABLE, SHIPPED, Work, work_of_task_file

_TASKS = COLLECTION / "playbooks/tasks"


def work_of_roll_back(play: Play, roll: Roll) -> Work:
    variables, survey, nodes = play.variables(play.host), roll.access.survey, node_names(roll.nodes.values())
    if not variables.is_set("safeupgrade_hosts"):
        raise UserError("Name the workers to take back, with -e safeupgrade_hosts=HOSTS.")
    if servers := [node for node in nodes if roll.access.role_of(node) != "worker"]:
        raise UserError(
            f"{listed(servers)} is of the control plane, which Kubernetes cannot take back node by node. Restore the "
            "backup that the upgrade made, as docs/control-plane.md and docs/distributions.md describe."
        )
    name = variables.text("safeupgrade_tasks")
    if name in ("", *RESTORABLE):
        work = Work(task_file=f"{_TASKS}/roll_back.yml", preparation=f"{_TASKS}/roll_back/prepare.yml")
    elif name in SHIPPED:
        raise UserError("What that task file does cannot be put back. Give safeupgrade_tasks a file of your own.")
    else:
        work = work_of_task_file(play, variables)
        if play.is_from_inventory("safeupgrade_tasks") or _was_done(roll, work):
            raise UserError(
                f"safeupgrade_tasks names {name}, which is the work of the upgrade, and would do it again. "
                "Give a file that undoes it, with -e safeupgrade_tasks=FILE."
            )
    # The variables usually name the upgrade's version, so one counts only if it is older than what the nodes have.
    text = work.version or variables.text("safeupgrade_kube_version")
    live = (version_in(survey.kubelet_versions.get(node, "")) for node in nodes)
    wanted, newest = version_in(text), max(filter(None, live), default=None)
    return replace(work, version=text if wanted and newest and wanted < newest else "")


def _was_done(roll: Roll, work: Work) -> bool:
    """Says whether an unfinished roll, other than a way back, has this very work."""
    survey = roll.access.survey
    digests = {mark.digest for mark in survey.finished.values() if mark.roll != roll.name}
    digests |= {home.status.digest.partition(" ")[0] for home in survey.homes if home.status and home.roll != roll.name}
    return work.digest in digests


def ways_back(roll: Roll) -> Iterator[str]:
    """Yields the command that takes a failed canary back, or that which restores etcd after harm to its hosts."""
    worked = [run for run in roll.in_phase(Phase.FAILED) if run.failed_in != Phase.DRAINING and not roll.is_check]
    workers = [run for run in worked if roll.access.role_of(run.node) == "worker"]
    if hosts := ",".join(run.host for run in workers if roll.is_unproven(run.node)):
        address, is_kept = roll.access.address, roll.work.can_be_undone or roll.settings.driver.runs_kubespray
        options = {"hosts": hosts, "kubeconfig": address.kubeconfig, "context": address.context, "apply": "true"}
        command = _command(roll, "roll_back", {**options, "tasks": "" if is_kept else "FILE_THAT_UNDOES_THE_WORK"})
        yield f"To take the canary back, run this with the same connection options: {command}"
    is_etcd_down = any(report.asked and not report.healthy for report in roll.health.etcd_reports.values())
    if roll.notes.backup and roll.stop.is_failure and (is_etcd_down or worked != workers):
        command = _command(roll, "restore_etcd", {"etcd_backup": roll.notes.backup})
        yield f"If etcd's data is lost, this tells how it would go back to the start of this run: {command}"


def _command(roll: Roll, playbook: str, variables: dict[str, str]) -> str:
    words = [word for source in roll.settings.inventories for word in ("-i", source)]
    words += [word for key, value in variables.items() if value for word in ("-e", f"safeupgrade_{key}={value}")]
    return join(["ansible-playbook", f"safeupgrade.k8s.{playbook}", *words])
