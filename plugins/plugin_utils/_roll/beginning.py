# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Turns a plan into a roll."""

import time
from collections.abc import Mapping
from dataclasses import asdict

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.errors import UserError
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.raw import Json
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.text import listed
from ansible_collections.safeupgrade.k8s.plugins.module_utils._report.findings import count_line, failing, listing

from .hooks import ON_EACH_HOST
from .machine import HostState, Roll
from .monitoring import begin_monitoring
from .pacing import local_time, pacing_of
from .planned import Planned
from .record import keep_record, record_files
from .step import Step
from .work import Work

_CONNECTION_VARIABLES = ("safeupgrade_kubeconfig", "safeupgrade_context", "safeupgrade_delegate", "safeupgrade_kubectl")


def begin_roll(step: Step, work: Work, hooks: Mapping[str, list[Work]], options: Json, plan: Json) -> None:
    """`options` are those that upgrade_plan was given, and `plan` is its result."""
    roll, survey = _roll_of(plan, options["inventory_names"]), step.survey({})
    roll.is_check = step.is_check
    if causes := failing(plan["findings"], step.variables.text("preflight_fail_on", "blocker")):
        roll.refusal = listing(f"The roll changed nothing. Its plan has {count_line(plan['findings'])}.", causes)
    # The deadline, the count of waves and a request to pause hold for all the rolls of one run.
    run = step.store.read("run") or {"started": time.time(), "pause_requests": survey.pause_requests}
    if deadline := pacing_of(step.variables, run["started"]).deadline:
        step.show(f"No wave will start that would end after {local_time(deadline)}.")
    planned = _planned(step, work, hooks, options, plan)
    step.store.write("run", "", run)
    step.store.write("planned", "", asdict(planned))
    step.store.write("baseline", "", plan["baseline"])
    step.store.write("is_preparing", "", bool(planned.hooks["prepare"]))
    step.note_told(plan["findings"])
    for host in roll.hosts:
        step.store.take("node_record", host)
    keep_record(step.store, roll)
    if not roll.refusal and (roll.hosts or survey.has_alert_baseline):
        try:
            begin_monitoring(step)
        except UserError as error:
            roll.refusal = f"The roll changed nothing. {error}"
    step.save(roll)


def _planned(step: Step, work: Work, hooks: Mapping[str, list[Work]], options: Json, plan: Json) -> Planned:
    variables = step.variables
    on_hosts = [work, *(item for hook in ON_EACH_HOST for item in hooks[hook])]
    paths = {hook: [item.path for item in items] for hook, items in hooks.items()}
    if work.preparation and (work.version_use == "needs" or variables.flag("patch_and_reboot_only_if_needed")):
        paths["prepare"].append(work.preparation)
    checks_hosts = any(item.needs_host for item in on_hosts)
    if variables.text("safeupgrade_check_hosts", "auto") != "auto":
        checks_hosts = variables.flag("safeupgrade_check_hosts")
    return Planned(
        name=options["roll"],
        run=step.run,
        started=time.time(),
        source=plan["cluster"],
        version=options["kube_version"],
        task_file=work.path,
        may_notify=work.may_notify,
        digest=work.digest,
        hooks=paths,
        hosts=list(step.play.batch),
        nodes=options["node"],
        wave_roles=plan["wave_roles"],
        checks_hosts=checks_hosts,
        needs_become=any(item.needs_become for item in on_hosts),
        is_healthy=not failing(plan["findings"], "blocker"),
        record_files=record_files(variables),
        variables={**step.play.own_variables(), **{name: variables.text(name) for name in _CONNECTION_VARIABLES}},
    )


def _roll_of(plan: Json, hosts: Mapping[str, str]) -> Roll:
    nodes = [node for wave in plan["waves"] for node in wave]
    if unlisted := [node for node in nodes if node not in hosts]:
        raise UserError(f"To apply, the inventory must hold the nodes. It has no host for {listed(unlisted)}.")
    return Roll(
        hosts={hosts[node]: HostState(node) for node in nodes},
        waves=[[hosts[node] for node in wave] for wave in plan["waves"]],
        not_due=plan["skipped_nodes"],
    )
