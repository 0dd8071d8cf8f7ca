# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The steps that each host runs for itself. They run side by side, so they only leave notes for the batch's steps."""

from __future__ import annotations

from dataclasses import asdict

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.observations import EtcdReport
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.raw import Json
from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations import etcd_member_info

from .machine import Phase
from .step import Step
from .variables import host_settings

PLAN, TAKE_OUT, BRING_BACK = "plan", "take_out", "bring_back"  # the stages that hosts come to
_ROLES = {"control plane": "control_plane", "etcd": "etcd"}


def _note_settings(step: Step, stage: str) -> None:
    step.store.write(stage, step.play.host, asdict(host_settings(step.variables)))


def settings_for_plan(step: Step, _: Json) -> Json:
    _note_settings(step, PLAN)
    return {}


def settings_for_take_out(step: Step, _: Json) -> Json:
    _note_settings(step, TAKE_OUT)
    return {}


def settings_for_bring_back(step: Step, _: Json) -> Json:
    """Also says whether anything comes between the work and the uncordon, which most workers can skip."""
    host, variables = step.play.host, step.variables
    _note_settings(step, BRING_BACK)
    before = step.store.read("taken_out", host)
    if before and variables.flag("post_upgrade_reboot_expected") and not before["expected"]["reboot_expected"]:
        step.store.write("work_set_reboot", host, True)
    survey = step.known_survey()
    may_be_a_member = survey is None or host not in survey.node_of or host in survey.etcd_hosts
    pauses = (
        variables.flag("upgrade_node_post_upgrade_confirm")
        or variables.number("upgrade_node_post_upgrade_pause_seconds", 0) > 0
    )
    has_interlude = may_be_a_member or pauses or bool(variables.value("post_upgrade_hooks"))
    return {"has_interlude": has_interlude and not step.store.read("failure", host)}


def check_host(step: Step, _: Json) -> Json:
    """Also gives the variables that the task files can use."""
    host, planned, roll = step.play.host, step.planned, step.current_roll()
    problem = step.reach_host() if planned.checks_hosts else ""
    step.store.write("host_check", host, {"problem": problem})
    # The fact that an earlier import's task file set would have this one wait for a reboot too.
    has_stale_reboot_fact = bool(step.store.take("work_set_reboot", host))
    settings = step.store.read(PLAN, host)
    if has_stale_reboot_fact:
        settings["expected"]["reboot_expected"] = False
    step.store.write(TAKE_OUT, host, settings)
    for earlier in ("failure", "hook_outcome"):
        step.store.take(earlier, host)
    number = roll.wave_of(host)
    return {
        "has_stale_reboot_fact": has_stale_reboot_fact,
        "node": roll.hosts[host].node,
        "role": _ROLES.get(planned.wave_roles[number - 1], "worker"),
        "wave": number,
        "wave_count": len(planned.wave_roles),
        "wave_nodes": roll.nodes_of((roll.waves or [])[number - 1]),
        "control_plane_nodes": step.survey({}).control_plane,
        "version": planned.version,
    }


def note_hooks_done(step: Step, _: Json) -> Json:
    """After the hooks that come before the drain. They may have set facts."""
    _note_settings(step, TAKE_OUT)
    outcome = {
        "skips": step.variables.flag("safeupgrade_skip_node"),
        "needs_nothing": step.variables.flag("__safeupgrade_needs_nothing"),
    }
    step.store.write("hook_outcome", step.play.host, outcome)
    return {}


def ask_etcd(step: Step, arguments: Json) -> Json:
    host = arguments.get("host") or step.play.host
    state = step.current_roll().hosts.get(host)
    was_restarted = not arguments.get("host") or (state is not None and state.phase == Phase.DONE)
    access = step.play.inventory_variables(host).value("safeupgrade_etcd") or step.variables.value(
        "safeupgrade_etcd", {}
    )
    report = EtcdReport(error="safeupgrade_check_hosts is false").as_dict()
    if step.variables.text("safeupgrade_check_hosts", "auto") == "auto" or step.variables.flag(
        "safeupgrade_check_hosts"
    ):
        report = step.call(
            etcd_member_info.OPERATION, {**access, "timeout": step.health_timeout if was_restarted else "0"}
        )
    if report.get("failed"):
        report = EtcdReport(error=report.get("msg", "").partition("\n")[0].rstrip(".")).as_dict()
    report = {name: report[name] for name in EtcdReport._fields}
    step.store.write("etcd", host, report)
    return report


def note_failure(step: Step, arguments: Json) -> Json:
    """Only the task's name is kept: its result may hold secrets. A step that failed has left its own note."""
    task, host = f"The task '{arguments['task']}'" if arguments.get("task") else "A task", step.play.host
    if arguments.get("hook"):
        message = f"{task} of safeupgrade_{arguments['hook']} failed on {host}."
    else:
        message = f"{task} failed on {host}, which stays cordoned."
    step.store.write("failure", host, step.store.take("own_failure", host) or message)
    return {}
