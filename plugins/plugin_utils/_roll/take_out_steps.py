# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The steps that take a batch out of service. Each runs once for the batch."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import asdict

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.errors import UserError
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.raw import Json, timestamp
from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations import cluster_health_check, safe_drain
from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations.operation import Operation
from ansible_collections.safeupgrade.k8s.plugins.module_utils._runtime.perform import validated

from .gate_steps import settle_hooks
from .host_steps import TAKE_OUT
from .machine import Phase, Roll
from .monitoring import start_silences
from .record import note_drain, note_node
from .step import Step, Survey
from .variables import HostSettings


def take_out(step: Step, _: Json) -> Json:
    settings = step.settings(TAKE_OUT, step.play.batch)
    survey = step.survey(settings)
    with step.roll() as roll:
        for host, own in settings.items():
            step.store.take(TAKE_OUT, host)
            step.store.write("taken_out", host, asdict(own))
            roll.enter(host, survey.node_of.get(host, ""), Phase.PREPARED)
        if roll.is_planned:
            _before_the_drain(step, roll, survey)
        batch = {host: own for host, own in settings.items() if roll.hosts[host].phase == Phase.PREPARED}
        result = _drain(step, roll, survey, batch) if batch and not roll.refusal else {}
        if result.get("failed") and roll.is_planned:  # the playbook goes on to its summary, and fails there
            roll.refusal = result["msg"]
            result = {**result, "failed": False}
        return {
            **result,
            "node_of": {host: roll.hosts[host].node for host in settings},
            "working_hosts": [host for host in settings if roll.hosts[host].phase == Phase.WORKING],
            "control_plane_nodes": survey.control_plane,
        }


def _before_the_drain(step: Step, roll: Roll, survey: Survey) -> None:
    hosts = (step.store.read("wave") or {}).get("hosts", ())
    if step.planned.hooks["before_drain"]:
        settle_hooks(step, roll, hosts, "before_drain")
    nodes = roll.nodes_of(host for host in hosts if roll.hosts[host].phase == Phase.PREPARED)
    if nodes and not roll.refusal:
        try:
            start_silences(step, {node: survey.addresses[node] for node in nodes})
        except UserError as error:
            roll.refusal = f"The wave was not drained, because its alerts could not be silenced. {error}"


def _drain(step: Step, roll: Roll, survey: Survey, batch: Mapping[str, HostSettings]) -> Json:
    request: Json = {
        "health": _health_options(step, roll, survey, batch),
        "drains": _drains(step, roll, survey, batch),
        "must_succeed": any(own.must_drain for own in batch.values()),
    }
    for host in batch:
        roll.move(host, Phase.DRAINING)
        note_node(step.store, host, left_at=timestamp(time.time()))
    step.save(roll)  # for the summary, should the run be interrupted
    result = step.roll_operation("take_out", request, backup_dir=request["drains"][0]["options"]["backup_dir"])
    step.note_told(result.get("findings", ()))
    for host in batch:
        state = roll.hosts[host]
        note_drain(step.store, host, state.node, result)
        if result.get("refused") or state.node in result.get("skipped_for", ()):
            note_node(step.store, host, left_at=None)
        if result.get("failed"):
            roll.move(host, Phase.FAILED, result["msg"].partition("\n")[0])
        elif state.node in result["skipped_for"]:
            roll.move(host, Phase.SKIPPED, f"blocked by {', '.join(result['skipped_for'][state.node])}")
        else:
            roll.move(host, Phase.WORKING)
            own_pods = [pod for pod in result["pods"] if pod["node"] == state.node]
            state.pods_moved = sum(
                pod["action" if step.is_check else "outcome"] not in ("stay", "stayed") for pod in own_pods
            )
    return result


def _health_options(step: Step, roll: Roll, survey: Survey, batch: Mapping[str, HostSettings]) -> Json:
    baseline = step.store.read("baseline") if roll.is_planned else step.variables.value("preflight_baseline")
    # Later in a run, what is wrong may be the last batch's doing, and pass.
    can_wait = bool(baseline) or bool(roll.hosts_in(Phase.DONE))
    has_a_member = any(host in batch for host in survey.etcd_hosts)
    options = {
        "node": roll.nodes_of(batch),
        "baseline": baseline,
        "tolerate_existing": True,
        "allow": step.cluster_rules(batch.values()),
        "etcd_nodes": survey.etcd_nodes,
        "etcd_reports": step.etcd_reports(survey, survey.etcd_hosts) if has_a_member else None,
        "timeout": step.health_timeout if can_wait else "0",
    }
    return _options(step, cluster_health_check.OPERATION, options)


def _drains(step: Step, roll: Roll, survey: Survey, batch: Mapping[str, HostSettings]) -> list[Json]:
    """The drain, and then kubespray's fallback if a host has that switched on."""
    variables = step.variables
    shared = {
        "node": roll.nodes_of(batch),
        "operator_budgets": variables.value("safeupgrade_operator_budgets", []),
        "wait_for_jobs": variables.text("pre_upgrade_wait_for_jobs", "0"),
        "backup_dir": variables.text("pre_upgrade_backup_dir") or safe_drain.OPERATION.options["backup_dir"]["default"],
        "avoid_nodes": variables.value("pre_upgrade_avoid_nodes", []),
    }
    if roll.is_planned:
        shared["avoid_nodes"] = roll.nodes_of(host for host in roll.hosts_in(Phase.PREPARED) if host not in batch)
    ways = [({host: own.drain for host, own in batch.items()}, "drain_retries", "drain_retry_delay_seconds")]
    if any(own.fallback["disable_eviction"] for own in batch.values()):
        fallbacks = {host: own.fallback for host, own in batch.items()}
        ways.append((fallbacks, "drain_fallback_retries", "drain_fallback_retry_delay_seconds"))
    skips = variables.flag("pre_upgrade_skip_blocked", variables.flag("safeupgrade_skip_blocked"))
    drains: list[Json] = []
    for overrides, retries, delay in ways:
        options = {
            **shared,
            "overrides": [{"node": roll.hosts[host].node, **own} for host, own in overrides.items()],
            "skip_blocked": skips and len(drains) == len(ways) - 1,
        }
        # These hold the datastore, or serve the API by the inventory's word, and are never skipped.
        unlabelled = [host for host in step.play.groups.get("kube_control_plane", ()) if host in batch]
        vital = [*survey.etcd_nodes, *roll.nodes_of(unlabelled)]
        internal = {"etcd_nodes": vital, "avoids_few": roll.is_planned, "warnings_told": step.store.read("told")}
        drains.append(
            {
                "options": {**_options(step, safe_drain.OPERATION, options), **internal},
                "retries": int(variables.number(retries, 0)),
                "delay": variables.number(delay, 10),
            }
        )
    return drains


def _options(step: Step, operation: Operation, options: Json) -> Json:
    return {**validated(operation, options), **step.take_over}
