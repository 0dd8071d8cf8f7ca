# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The steps that look at the whole cluster before anything changes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.errors import UserError
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.raw import Json
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.text import listed
from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations import (
    cluster_health_check,
    upgrade_plan,
    upgrade_state,
)
from ansible_collections.safeupgrade.k8s.plugins.module_utils._report.findings import count_line, failing, listing

from .host_steps import PLAN
from .machine import HostState, Roll
from .step import Step, Survey
from .variables import HostSettings, Variables, host_settings
from .work import Work, find_task_file

_APPLY_FROM_PLAN = (
    "give the same inventory and variables to safeupgrade.k8s.rolling_upgrade, "
    "with -e safeupgrade_tasks=FILE -e safeupgrade_apply=true"
)


def survey(step: Step, arguments: Json) -> Json:
    snapshot = arguments.get("snapshot") or ""
    found = step.survey(step.settings(PLAN, step.play.batch), afresh=True, snapshot=snapshot)
    return {"etcd_hosts": [] if snapshot else found.etcd_hosts}


def preflight(step: Step, _: Json) -> Json:
    options = _plan_options(step, Work())
    if step.variables.value("preflight_plan"):
        shared = {name: options[name] for name in ("expected_nodes", "etcd_nodes", "etcd_reports", "fail_on")}
        health = {**shared, "allow": step.cluster_rules(()), "tolerate_existing": True}
        return step.on_cluster(cluster_health_check.OPERATION, health)
    return step.on_cluster(upgrade_plan.OPERATION, {**options, "each_alone": True, "ask_admission": True})


def plan(step: Step, arguments: Json) -> Json:
    variables = step.variables
    is_roll = bool(arguments.get("is_roll"))
    applies = is_roll and variables.flag("safeupgrade_apply")
    work = _work_to_apply(step) if applies else _work_to_plan(step)
    roll_name = variables.text("safeupgrade_roll", variables.text("safeupgrade_tasks").rpartition("/")[2])
    options = {
        **_plan_options(step, work),
        "max_parallel": variables.text("safeupgrade_max_parallel", "20%"),
        "report": variables.text("safeupgrade_report") or None,
        "snapshot": variables.text("safeupgrade_snapshot") or None,
        "list_moves": variables.flag("safeupgrade_list_moves"),
        "ask_admission": applies,
        "roll": roll_name,
        "roll_digest": work.digest,
        "resume_within": variables.text("safeupgrade_resume_within", "3d"),
        "apply_command": "run this again with -e safeupgrade_apply=true" if is_roll else _APPLY_FROM_PLAN,
    }
    result = step.on_cluster(upgrade_plan.OPERATION, options)
    if result.get("failed"):
        return result
    # The plan's last line says how to apply it.
    step.show(result["text"].rstrip().rpartition("\n")[0] if applies else result["text"])
    causes = failing(result["findings"], variables.text("preflight_fail_on", "blocker") if applies else "blocker")
    if not applies:
        return {**result, "has_blockers": bool(causes)}
    roll = _roll_of(result, options["inventory_names"])
    roll.is_check = step.is_check
    if causes:
        roll.refusal = listing(f"The roll changed nothing. Its plan has {count_line(result['findings'])}.", causes)
    step.save(roll)
    planned = {
        "work": asdict(work),
        "name": roll_name,
        "hosts": list(step.play.batch),
        "nodes": options["node"],
        "checks_hosts": _checks_hosts(variables, work),
        "is_healthy": not failing(result["findings"], "blocker"),
    }
    step.store.write("planned", "", planned)
    step.store.write("baseline", "", result["baseline"])
    return result


def recover(step: Step, _: Json) -> Json:
    undoes = step.variables.flag("safeupgrade_apply")
    step.survey({})
    result = step.on_cluster(upgrade_state.OPERATION, {"state": "recovered" if undoes else "listed", **step.take_over})
    if not result.get("failed"):
        lines = [result["text"]]
        if any(item["live"] for item in result["leftovers"]):
            lines.append("If you are sure that those runs have ended, add -e safeupgrade_take_over=true")
        if result["leftovers"] and not undoes:
            lines.append("To undo them, run this again with -e safeupgrade_apply=true")
        step.show("\n".join(lines))
    return result


def wanted_version(variables: Variables, work: Work) -> str:
    """An inventory's kube_version says nothing of which nodes need patches."""
    version = variables.text("safeupgrade_kube_version")
    return "" if work.version_use == "ignores" and version == variables.text("kube_version") else version


def _work_to_apply(step: Step) -> Work:
    earlier = step.store.read("roll")
    if earlier and earlier["waves"] is not None and not Roll.from_dict(earlier).has_succeeded:
        raise UserError("An earlier roll of this run has stopped, so this one does not start.")
    if step.variables.text("safeupgrade_snapshot"):
        raise UserError("A plan from a snapshot cannot be applied: leave out safeupgrade_snapshot.")
    work = step.inspect_work(find_task_file(step.variables.text("safeupgrade_tasks")))
    if work.version_use == "needs" and not wanted_version(step.variables, work):
        raise UserError(f"{step.variables.text('safeupgrade_tasks')} needs kube_version, the version that you want.")
    for hook in step.variables.value("post_upgrade_hooks", []):
        if hook.startswith("/"):  # where Ansible finds any other depends on the role that includes it
            hook_work = step.inspect_work(Work(hook))
            work = replace(work, needs_host=work.needs_host or hook_work.needs_host)
    return work


def _work_to_plan(step: Step) -> Work:
    """A plan needs no task file, but with one it knows which finished marks count."""
    with suppress(UserError):
        return step.inspect_work(find_task_file(step.variables.text("safeupgrade_tasks")))
    return Work()


def _checks_hosts(variables: Variables, work: Work) -> bool:
    if variables.text("safeupgrade_check_hosts", "auto") == "auto":
        return work.needs_host
    return variables.flag("safeupgrade_check_hosts")


def _hosts_by_node(found: Survey, settings: Mapping[str, HostSettings]) -> dict[str, str]:
    nodes = {host: found.node_of[host] for host, own in settings.items() if own.node}
    for node, count in Counter(nodes.values()).items():
        if count > 1:
            twins = listed(host for host in nodes if nodes[host] == node)
            raise UserError(f"The hosts {twins} all stand for the node {node}. Give each its own safeupgrade_node.")
    return {node: host for host, node in nodes.items()}


def _plan_options(step: Step, work: Work) -> Json:
    variables = step.variables
    settings = step.settings(PLAN, step.play.batch)
    found = step.survey(settings)
    step.store.take("rules")
    step.store.write("rules", "", step.cluster_rules(settings.values()))
    named = _hosts_by_node(found, settings)
    hosts = {node: host for node, host in named.items() if node in found.addresses}
    options = {
        "node": list(hosts),
        "expected_nodes": list(named),
        "inventory_names": hosts,
        "overrides": [{"node": node, **settings[host].forecast} for node, host in hosts.items()],
        "etcd_nodes": found.etcd_nodes,
        "etcd_reports": step.etcd_reports(found, found.etcd_hosts) if found.etcd_hosts else None,
        "operator_budgets": variables.value("safeupgrade_operator_budgets", []),
        "kube_version": wanted_version(variables, work),
        "kubelet_config": variables.value("safeupgrade_kubelet_config", {}),
        "pod_cidr": variables.text("safeupgrade_pod_cidr"),
        "service_cidr": variables.text("safeupgrade_service_cidr"),
        "reserved_networks": variables.value("safeupgrade_reserved_networks", []),
        "skip_blocked": variables.flag("safeupgrade_skip_blocked"),
        "fail_on": "never",
        **step.take_over,
    }
    if not hosts:  # a play on localhost alone names no nodes, and its own settings hold for the whole cluster
        own = host_settings(variables).drain
        options.update({name: own[name] for name in ("allow", "handover", "delete_emptydir_data", "force", "timeout")})
    return options


def _roll_of(result: Json, hosts: Mapping[str, str]) -> Roll:
    nodes = [node for wave in result["waves"] for node in wave]
    if unlisted := [node for node in nodes if node not in hosts]:
        raise UserError(f"To apply, the inventory must hold the nodes. It has no host for {listed(unlisted)}.")
    return Roll(
        hosts={hosts[node]: HostState(node) for node in nodes},
        waves=[[hosts[node] for node in wave] for wave in result["waves"]],
        not_due=result["skipped_nodes"],
    )
