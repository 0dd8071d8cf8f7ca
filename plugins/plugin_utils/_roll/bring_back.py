# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Verifies a wave and returns it to service, and notes what came of each node."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from ...module_utils._health.context import Expectations
from ...module_utils._model.annotations import Finished
from ...module_utils._model.errors import UserError
from ...module_utils._model.raw import timestamp
from ...module_utils._model.version import parse_version
from ...module_utils._operations.cluster_health_check import Disturbance
from ...module_utils._operations.roll import bring_back as calls
from ...module_utils._operations.roll.bring_back import Returned, ReturnRequest
from .._kubespray.reading import release_to_record
from .failures import note_error, queue_after_node
from .settings import HostSettings
from .state import NodeRun, Phase, Roll
from .step import Step
from .waves import end_waves, tell

_ENDED_EARLY = "its task file ended early, with meta: end_host. The node is healthy, and back in service"
_NEVER_DRAINED = "it was NOT DRAINED: no run had taken it out of service"


def _request(step: Step, runs: Sequence[NodeRun], unworked: Collection[str] = ()) -> ReturnRequest:
    roll, hosts = step.roll, step.settings_of(runs)
    worked = [run for run in runs if run.host not in unworked]
    has_a_server = any(roll.access.role_of(node) != "worker" for node in hosts)
    return ReturnRequest(
        {run.node: _expectations(step, run, hosts[run.node], is_worked=run in worked) for run in runs},
        {node: own.drain.settings.rules for node, own in hosts.items()},
        {node: report for node, report in roll.health.etcd_reports.items() if node in hosts},
        step.own.required_pod,
        0 if roll.is_check else step.own.required_pod_timeout,
        replace(step.health(), baseline=None, disturbance=Disturbance(restarts_pods=has_a_server)),
        # A rerun skips a finished node only in the play that took it out, so that play must hold all its work.
        {run.node: _finished_mark(roll, run.node) for run in worked if run.play == step.play.id},
        release_to_record(step.variables) if roll.settings.driver.runs_kubespray else "",
    )


def _finished_mark(roll: Roll, node: str) -> Finished:
    return Finished(roll.name, digest=roll.work.digest, inputs=roll.work.inputs.get(node, ""))


def _expectations(step: Step, run: NodeRun, own: HostSettings, *, is_worked: bool) -> Expectations:
    work, expected = step.roll.work, own.expected
    if expected.reboot and run.play and not run.expected_a_reboot:
        step.run.rebooted_by_work.add(run.host)
    if run.is_verified and not own.hooks["post_upgrade_hooks"]:
        expected = replace(expected, stable_for=0)  # The first check has waited, and nothing has touched it since.
    if step.roll.is_check or not is_worked:
        return replace(expected, kubelet_config={}, reboot=False)
    version = work.version if work.task_file else own.version
    if expected.restores_config and not version:
        version = step.play.variables(run.host).text("__safeupgrade_restored_version")
    return replace(expected, version=parse_version(version, "kube_version"))


def verify(step: Step, runs: Sequence[NodeRun]) -> None:
    returned, hosts = step.send(calls.verify, _request(step, runs)), step.settings_of(runs)
    for run in runs:
        run.is_verified = run.node in returned.healthy
        if run.is_verified:
            run.hooks = {"post_upgrade_hooks": hosts[run.node].hooks["post_upgrade_hooks"]}
        else:
            run.problem = returned.message


def bring_back(step: Step, runs: Sequence[NodeRun], unworked: Collection[str] = ()) -> bool:
    """Returns the nodes to service, whatever has happened to the others. Says whether anything has changed."""
    for run in runs:
        if run.problem:
            step.roll.fail(run, run.problem)
        else:
            run.move(Phase.VERIFYING)
    returning, returned = [run for run in runs if run.phase == Phase.VERIFYING], Returned("", [], [])
    try:
        if returning:
            step.save()
            returned = step.send(calls.bring_back, _request(step, returning, unworked))
        for run in returning:
            _note_return(step, run, returned, is_unworked=run.host in unworked)
            tell(step, run)
    except UserError as error:
        note_error(step.roll, error, step.roll.in_phase(Phase.VERIFYING))
    end_waves(step, runs)
    return returned.changed


def _note_return(step: Step, run: NodeRun, returned: Returned, *, is_unworked: bool) -> None:
    roll = step.roll
    if run.node not in returned.healthy:
        roll.fail(run, returned.message)
        return
    run.log.returned_at = timestamp(step.play.now() - returned.seconds_since_return)
    run.log.versions_after = returned.versions[run.node]
    if not returned.has_recovered:
        roll.fail(run, step.blame(returned), "The node is back in service, but the cluster is not as it was.")
    elif is_unworked:
        run.move(Phase.SKIPPED, _ENDED_EARLY)
    else:
        is_stranger = not run.play and run.node in returned.never_drained
        run.move(Phase.DONE, _NEVER_DRAINED if is_stranger else "")
        run.is_undrained |= is_stranger
        queue_after_node(step, run, "done")
        roll.health.checked_at = step.play.events.tasks_run
