# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The steps that look at the whole cluster before anything changes."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.errors import UserError
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.raw import Json
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.text import listed
from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations import (
    cluster_health_check,
    upgrade_plan,
    upgrade_state,
)
from ansible_collections.safeupgrade.k8s.plugins.module_utils._report.findings import failing

from .beginning import begin_roll
from .hooks import read_hooks
from .host_steps import PLAN
from .kubespray import batches_of
from .machine import Roll
from .step import Step, Survey
from .variables import HostSettings, host_settings, version_to_install
from .versions import check_version_list, wanted_version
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
    options = _plan_options(step, version_to_install(step.variables))
    if step.variables.value("preflight_plan"):
        shared = {name: options[name] for name in ("expected_nodes", "etcd_nodes", "etcd_reports", "fail_on")}
        health = {**shared, "allow": step.cluster_rules(()), "tolerate_existing": True}
        return step.on_cluster(cluster_health_check.OPERATION, health)
    nodes = {host: node for node, host in options["inventory_names"].items()}
    servers = step.play.groups.get("kube_control_plane", ())
    workers = [host for host in step.play.batch if host in nodes and host not in servers]
    batches = batches_of(workers, step.variables.value("preflight_serial") or 1)
    options["batches"] = [[nodes[host] for host in batch] for batch in batches]
    result = step.on_cluster(upgrade_plan.OPERATION, {**options, "each_alone": True, "ask_admission": True})
    step.note_told(result.get("findings", ()))
    return result


def check_versions(step: Step, _: Json) -> Json:
    check_version_list(step.variables)
    step.store.write("version_count", "", len(step.variables.value("safeupgrade_kube_versions")))
    return {}


def plan(step: Step, arguments: Json) -> Json:
    variables = step.variables
    is_roll, versions_left = bool(arguments.get("is_roll")), int(variables.number("__safeupgrade_versions_left", 0))
    applies = is_roll and variables.flag("safeupgrade_apply")
    if applies and (pause := step.store.read("paused")):
        step.show(f"This roll does not start, because an earlier one of this run has paused. {pause}")
        return {}
    if versions_left and step.store.read("has_planned_a_version"):
        return {}  # what a later version needs depends on how the cluster is by then
    work = _work_to_apply(step) if applies else _work_to_plan(step)
    hooks = read_hooks(variables, step.inspect_work) if applies else {}
    options = {
        **_plan_options(step, wanted_version(variables, work)),
        "max_parallel": variables.text("safeupgrade_max_parallel", "20%"),
        "snapshot": variables.text("safeupgrade_snapshot") or None,
        "list_moves": variables.flag("safeupgrade_list_moves"),
        "ask_admission": applies,
        "skip_newer": versions_left > 1,
        "roll": variables.text("safeupgrade_roll", variables.text("safeupgrade_tasks").rpartition("/")[2]),
        "roll_digest": work.digest,
        "resume_within": variables.text("safeupgrade_resume_within", "3d"),
        "apply_command": "run this again with -e safeupgrade_apply=true" if is_roll else _APPLY_FROM_PLAN,
    }
    options["report"] = _report_path(step, options["kube_version"] if versions_left else "")
    result = step.on_cluster(upgrade_plan.OPERATION, options)
    if result.get("failed"):
        return result
    if versions_left > 1 and not result["waves"]:
        step.show(f"Every node has {options['kube_version']} or a later version.")
        return {}
    # The plan's last line says how to apply it.
    step.show(result["text"].rstrip().rpartition("\n")[0] if applies else result["text"])
    if options["report"]:
        step.show(f"The plan was written to {result['report']}.")
    if not applies:
        step.store.write("has_planned_a_version", "", bool(versions_left))
        return {**result, "has_blockers": bool(failing(result["findings"], "blocker"))}
    begin_roll(step, work, hooks, options, result)
    return result


def _report_path(step: Step, version: str) -> str | None:
    """The report of the plan that an unfinished roll began with is kept."""
    given = step.variables.text("safeupgrade_report")
    if not given:
        return None
    stem, extension = os.path.splitext(given)
    stem += f"-{version.replace('/', '-')}" if version else ""
    path, number = stem + extension, 1
    while step.survey({}).has_unfinished_roll and os.path.exists(os.path.expanduser(path)):
        number += 1
        path = f"{stem}-{number}{extension}"
    return path


def pause(step: Step, _: Json) -> Json:
    step.survey({})
    result = step.roll_operation("request_pause", {})
    if not result.get("failed"):
        held = f" A roll is at work on {listed(result['held'])}." if result["held"] else ""
        verb = "would be" if step.is_check else "has been"
        step.show(
            f"Every roll that is running {verb} asked to pause after its wave.{held} A later run is not affected."
        )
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


def _work_to_apply(step: Step) -> Work:
    earlier = step.store.read("roll")
    if earlier and earlier["waves"] is not None and not Roll.from_dict(earlier).has_succeeded:
        raise UserError("An earlier roll of this run has stopped, so this one does not start.")
    if step.variables.text("safeupgrade_snapshot"):
        raise UserError("A plan from a snapshot cannot be applied: leave out safeupgrade_snapshot.")
    work = step.inspect_work(find_task_file(step.variables.text("safeupgrade_tasks")))
    if work.version_use == "needs" and not wanted_version(step.variables, work):
        raise UserError(
            f"{step.variables.text('safeupgrade_tasks')} needs kube_version, "
            "or the distribution's own variable for the version that you want."
        )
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


def _hosts_by_node(found: Survey, settings: Mapping[str, HostSettings]) -> dict[str, str]:
    nodes = {host: found.node_of[host] for host, own in settings.items() if own.node}
    for node, count in Counter(nodes.values()).items():
        if count > 1:
            twins = listed(host for host in nodes if nodes[host] == node)
            raise UserError(f"The hosts {twins} all stand for the node {node}. Give each its own safeupgrade_node.")
    return {node: host for host, node in nodes.items()}


def _plan_options(step: Step, version: str) -> Json:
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
        "kube_version": version,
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
