# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The preflight: it finds the work, and plans the roll."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from shlex import quote

from ...module_utils._model.errors import UserError
from ...module_utils._model.raw import Json
from ...module_utils._model.text import listed
from ...module_utils._model.version import parse_version, version_in
from ...module_utils._operations.operation import result_of
from ...module_utils._operations.plan_request import PlanRequest, WaveRules
from ...module_utils._operations.plan_result import PlanResult
from ...module_utils._operations.roll.check import look
from ...module_utils._operations.roll.plain import plan as make_plan
from ...module_utils._plan.plan import Goal
from ...module_utils._plan.pools import serial_sizes, wave_width
from ...module_utils._report.findings import count_line, failing, full_report, listing, merged
from ...module_utils._report.plan_file import files_of
from .._kubespray.etcd import etcd_upgrade, findings_without_a_plan
from .._kubespray.inputs import inputs_by_host
from .._kubespray.reading import command_of, kubesprays_run
from .._variables import Variables, version_to_install
from . import approval, failures, home
from .controls.staging import Staging
from .opening import read_task_files
from .removal import plan_removal, work_of_removal
from .roll_back import work_of_roll_back
from .settings import DEFAULT_WIDTH, policy_of
from .state import Phase, Roll, WaveRun, node_names
from .step import Step
from .work import Work, distributions_version, work_of_play, work_of_task_file

_ENOUGH_FORKS = 50


def find_work(step: Step) -> Json:
    """Finds what the roll is to do, and says which hosts are to be asked something before the plan."""
    roll, driver = step.roll, step.roll.settings.driver
    roll.work = _work(step)
    if roll.work.version == "next":
        roll.work = replace(roll.work, version=_next_version(roll))
    if driver.is_ours:  # In a play of one's own, the preflight only reads.
        home.enter(step)
    home.resume(roll)
    if not roll.settings.applies and not roll.work.inspection:  # Reading every host's settings takes time.
        return {"etcd_hosts": roll.access.member_hosts}
    settings = step.settings_of(roll.nodes.values())
    if roll.settings.applies:
        parse_version(roll.work.version, "kube_version")  # Only a plan can do with a minor version.
        read_task_files(step, settings.values() or [step.own])
    # The user's hooks may change what a node needs, so with any of those the inspection waits until they have run.
    is_hooked = roll.settings.hooks["before_roll"] or any(own.hooks["prepare"] for own in settings.values())
    inspects = bool(roll.work.inspection) and not (is_hooked or roll.access.snapshot)
    if inspects:
        for run in roll.nodes.values():
            run.hooks = {"prepare": [roll.work.inspection]}
        roll.work, roll.plays.needs_host = replace(roll.work, inspection=""), True
    return {"etcd_hosts": roll.access.member_hosts, "inspects": inspects}


def _next_version(roll: Roll) -> str:
    if roll.settings.applies:
        raise UserError("The version next is only for a plan. To apply, give a full version such as 1.34.3.")
    versions = roll.access.survey.kubelet_versions
    live = [version_in(versions[node]) for node in roll.access.survey.control_plane or versions]
    if not any(live):
        raise UserError("The version next cannot be known, since no node reports its version.")
    oldest = min(filter(None, live))
    return f"{oldest.major}.{oldest.minor + 1}"


def _work(step: Step) -> Work:
    play, settings, variables = step.play, step.roll.settings, step.variables
    if settings.driver.undoes:
        return work_of_roll_back(play, step.roll)
    if settings.driver.removes:
        return work_of_removal(step)
    if not settings.driver.is_ours:
        return Work(version_to_install(variables))
    if settings.driver.runs_kubespray:
        return replace(work_of_play(variables), inputs=_inputs_by_node(step))
    if settings.applies:
        return work_of_task_file(play, variables)
    with suppress(UserError):  # A plan needs no task file, but with one it knows which finished marks count.
        return work_of_task_file(play, variables)
    return Work(version_to_install(variables) or distributions_version(variables))


def _inputs_by_node(step: Step) -> dict[str, str]:
    """Includes the finished nodes outside --limit, since the roll is not over while one of those is due again."""
    play, roll, access = step.play, step.roll, step.roll.access
    if access.survey.finished:
        access.match_the_rest(play, play.groups.get("all", ()))
    elif not roll.settings.applies:  # A plan has nothing to compare them with.
        return {}
    finished = (host for host, node in access.node_of.items() if node in access.survey.finished)
    return {access.node_of[host]: digest for host, digest in inputs_by_host(play, {*finished, *roll.nodes}).items()}


def plan(step: Step, later_versions: int | None) -> Json:
    """Plans the roll. `later_versions` is set where it is one step of stepwise_upgrade."""
    play, roll, driver, variables = step.play, step.roll, step.roll.settings.driver, step.variables
    if driver.removes:
        return plan_removal(step)
    if later_versions is not None and step.run.has_planned_a_step:
        return {}  # What a later version needs depends on how the cluster is by then.
    request, approved = _request(step, variables), approval.read_approved_plan(step)
    drain_tags = variables.items("__safeupgrade_drain_tags")
    drains = not driver.runs_kubespray or (bool(roll.nodes) and play.selects(["pre-upgrade", *drain_tags]))
    has_no_plan = not drains or (not driver.is_ours and variables.value("preflight_plan"))
    if variables.is_set(approval.VARIABLE) and (has_no_plan or later_versions is not None):
        raise UserError(f"{approval.VARIABLE} is set, and this run has no single plan to compare with it.")
    if has_no_plan:
        return _check_health_alone(step, request, variables.mapping("preflight_plan"))
    if not driver.is_ours or (driver.runs_kubespray and not play.selects(["post-upgrade", *drain_tags])):
        return _forecast_each_node(step, request, approved, variables.items("preflight_serial") or [1])
    planned = _make_plan(step, _for_waves(step, request, variables, later_versions))
    if later_versions and not planned.waves:
        play.show(f"Every node has {roll.work.version} or a later version.")
        roll.ended = play.now()
        home.leave(step)
        step.run.rolls.remove(roll)
        return {}
    _show(step, planned)
    _warn_of_few_forks(step, planned)
    _tell_of_outdated_nodes(step)
    if roll.settings.applies:
        _take_waves(roll, planned)
    else:
        if objection := Staging(variables, play.now()).objection(step):
            step.warn(f"The run would be refused today. {objection}")
        step.run.has_planned_a_step = later_versions is not None
    findings = [finding.as_dict() for finding in planned.findings]
    if causes := failing(findings, variables.text("preflight_fail_on")):
        headline = f"The roll changed nothing. Its plan has {count_line(findings)}."
        raise UserError(listing(headline, causes) if roll.settings.applies else planned.as_result("never")["msg"])
    approval.require_approval(step, approved, planned.document)
    return planned.as_result("never")


def _show(step: Step, planned: PlanResult) -> None:
    play, roll = step.play, step.roll
    is_abridged = roll.settings.applies and play.log_file
    if is_abridged:
        play.log(planned.text)
    head, _, rest = (planned.brief_text if is_abridged else planned.text).partition("\n\n")
    files = listed(files_of(planned.report))
    play.show(head, planned.verdict)
    play.show(f"\n{rest}" + (f"The plan was written to {files}." if files else ""))


def _warn_of_few_forks(step: Step, planned: PlanResult) -> None:
    roll = step.roll
    forks, widest = int(step.variables.number("ansible_forks")), max(map(len, planned.waves), default=0)
    # Several of kubespray's plays take all the hosts at once.
    wanted = max(widest, min(len(roll.plays.hosts) // 2, _ENOUGH_FORKS) if roll.settings.driver.runs_kubespray else 0)
    if 0 < forks < wanted:
        step.warn(f"Ansible works on only {forks} hosts at a time. The roll is quicker with --forks {wanted}.")


def _tell_of_outdated_nodes(step: Step) -> None:
    if nodes := step.roll.outdated:
        step.warn(
            f"Kubespray's checkout or variables have changed since an earlier run finished {listed(sorted(nodes))}, "
            "so the work is due there again."
        )


def _request(step: Step, variables: Variables) -> PlanRequest:
    roll, needless = step.roll, failures.take_inspection(step)
    present = [run for run in roll.nodes.values() if run.node in roll.access.survey.addresses]
    hosts = step.settings_of(present)
    by_node = {node: own.forecast for node, own in hosts.items()}
    # A play on localhost alone names no nodes, and its own settings hold for the whole cluster.
    own = step.own.drain.settings
    policy = policy_of(hosts.values(), by_node) if hosts else replace(step.own.policy, default=own, timeout=own.timeout)
    expected, reports = node_names(roll.nodes.values()), roll.health.etcd_reports or None
    version = parse_version(roll.work.version, "kube_version", may_be_minor=True)
    etcd_version, kubespray_etcd = etcd_upgrade(step.play, variables, roll.work, roll.settings.driver)
    return PlanRequest(
        policy,
        replace(step.health(), timeout=0, gate_timeout=None, expected_nodes=expected, etcd_reports=reports),
        nodes=list(hosts),
        needless=needless,
        goal=Goal() if roll.settings.driver.undoes else Goal(version, step.own.expected.kubelet_config),
        etcd_version=etcd_version,
        kubespray_etcd=kubespray_etcd,
        kubespray=kubesprays_run(step.play, roll, etcd_version),
        add_ons=variables.items("safeupgrade_add_ons"),
        networks={role: [variables.text(f"safeupgrade_{role}_cidr")] for role in ("pod", "service")},
        reserved_networks=variables.items("safeupgrade_reserved_networks"),
        skips_blocked=variables.flag("safeupgrade_skip_blocked"),
        inventory_names={run.node: run.host for run in present},
        lists_moves=variables.flag("safeupgrade_list_moves"),
        report=_report_path(variables, roll, ""),
        cluster_name=roll.access.name,
        terms=approval.terms_of(step) if variables.is_set("safeupgrade_report") else {},
    )


def _for_waves(step: Step, request: PlanRequest, variables: Variables, later_versions: int | None) -> PlanRequest:
    roll, settings = step.roll, step.roll.settings
    widths, pools = (settings.max_parallel or DEFAULT_WIDTH).split(","), roll.schedule.pools[:-1]
    if settings.driver.runs_kubespray and variables.is_set("serial"):
        workers = len(set(request.nodes) - set(roll.access.survey.control_plane))
        sizes = serial_sizes(variables.items("serial"), workers)
        most = wave_width(settings.max_parallel or "100%", workers)
        widths, pools = [str(min(size, most)) for size in sizes], [pool.at_most(sizes[-1]) for pool in pools]
    # A node that has the version already is not due, but kubespray also brings its configuration up to date.
    goal = replace(
        request.goal,
        resumption=home.resumption_of(roll),
        outdated=roll.outdated,
        skips_matching=not settings.driver.runs_kubespray,
        is_least=bool(later_versions),
    )
    by_zone, same_work = variables.flag("safeupgrade_by_zone"), roll.done_earlier - roll.done_otherwise
    report = request.report if later_versions is None else _report_path(variables, roll, roll.work.version)
    return replace(
        request,
        goal=goal,
        waves=WaveRules(
            widths, pools, by_zone, settings.canary_soak, settings.wave_soak, same_work, settings.rebalances
        ),
        asks_admission=settings.applies,
        report=report,
        apply_command=_apply_command(step, report),
    )


def _make_plan(step: Step, request: PlanRequest) -> PlanResult:
    planned = step.send(make_plan, request)
    step.roll.health.baseline = planned.baseline
    step.roll.notes.told.update(finding.topic for finding in planned.findings if finding.severity == "warning")
    return planned


def _check_health_alone(step: Step, request: PlanRequest, users_plan: Json) -> Json:
    checked = step.send(look, request.health)
    step.roll.health.baseline, step.roll.nodes = checked.baseline, {}
    baseline = checked.baseline.as_dict() if checked.baseline else {}
    findings = [*checked.findings, *(() if users_plan else findings_without_a_plan(request))]
    return _report(step, result_of(findings, checked.subject, "never", baseline=baseline), users_plan)


def _forecast_each_node(step: Step, request: PlanRequest, approved: Json | None, serial: Sequence[object]) -> Json:
    """Forecasts each node, and each batch of workers, for plays that choose their own batches."""
    roll, servers = step.roll, step.play.groups.get("kube_control_plane", ())
    left = [node for node in request.nodes if node not in roll.done_earlier] or request.nodes
    # While an earlier run's nodes are out, the others would lack the room that they will have by their turn.
    nodes = [node for node in left if node in roll.access.survey.cordoned] or left
    workers = [node for node in nodes if request.inventory_names[node] not in servers]
    sizes, batches = serial_sizes(serial, len(workers)), []
    while workers:
        size = sizes.pop(0) if len(sizes) > 1 else sizes[0]
        batches.append(workers[:size])
        del workers[:size]
    planned = _make_plan(step, replace(request, nodes=nodes, batches=batches, asks_admission=True))
    step.play.show(planned.readiness_text)
    result = _report(step, planned.as_result("never"))
    approval.require_approval(step, approved, planned.document)
    return result


def _report(step: Step, *results: Json) -> Json:
    findings = merged(results)
    text = full_report("Preflight", findings)
    if failing(findings, step.variables.text("preflight_fail_on")):
        raise UserError(text)
    if text:
        step.play.show(text)
    return results[0]


def _take_waves(roll: Roll, planned: PlanResult) -> None:
    runs, schedule = {run.node: run for run in roll.in_phase(Phase.DUE)}, roll.schedule
    in_order = [node for wave in planned.waves for node in wave]
    if unlisted := [node for node in in_order if node not in runs]:
        raise UserError(f"To apply, the inventory must hold the nodes. It has no host for {listed(unlisted)}.")
    roll.nodes, roll.not_due = {runs[node].host: runs[node] for node in in_order}, planned.not_due
    schedule.is_planned, schedule.waves = True, []
    for wave in planned.waves:
        schedule.waves.append(WaveRun([runs[node].host for node in wave], roll.access.role_of(wave[0]) == "worker"))
    roll.done_earlier.difference_update(in_order)


def _apply_command(step: Step, report: str) -> str:
    roll = step.roll
    if roll.settings.applies:
        return ""
    if not roll.settings.only_plans:
        return "run this again with -e safeupgrade_apply=true"
    if roll.settings.driver.runs_a_task_file:
        return (
            "give the same inventory and variables to safeupgrade.k8s.rolling_upgrade, "
            "with -e safeupgrade_tasks=FILE -e safeupgrade_apply=true"
        )
    # A version on the command line would override a later change to the inventory.
    given = step.variables.text("kube_version") if step.play.is_from_inventory("kube_version") else ""
    version = parse_version(roll.work.version, "kube_version", may_be_minor=True)
    full = f"{roll.work.version}.PATCH" if version and version.is_channel else roll.work.version
    command = command_of(roll, "" if given == full else full)
    if report.lower().endswith(".json"):
        command += f" -e {approval.VARIABLE}={quote(report)}"
    return f"run this in kubespray's checkout, with the same variables: {command}"


def _report_path(variables: Variables, roll: Roll, version: str) -> str:
    """Returns where to write the plan. That which an unfinished roll began with is not written over."""
    stem, extension = os.path.splitext(variables.text("safeupgrade_report"))
    if not stem:
        return ""
    stem += f"-{version.replace('/', '-')}" if version else ""
    is_resumed = roll.access.survey.has_roll_record or bool(roll.access.survey.finished)
    paths = (stem + (f"-{number}" if number > 1 else "") + extension for number in count(1))
    return next(path for path in paths if not (is_resumed and os.path.exists(os.path.expanduser(path))))
