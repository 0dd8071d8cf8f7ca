# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Holds a run to the plan that was approved, and words the terms that whoever approves it needs to know."""

from __future__ import annotations

import json
from pathlib import Path

from ...module_utils._model.duration import format_duration, seconds_in
from ...module_utils._model.errors import UserError
from ...module_utils._model.raw import Json
from ...module_utils._model.text import listed
from ...module_utils._report.plan_file import FORMAT, differences
from .controls.staging import Staging
from .step import Step

VARIABLE = "safeupgrade_approved_plan"


def read_approved_plan(step: Step) -> Json | None:
    if step.variables.value(VARIABLE) == "":  # A pipeline's variable that is not set gives this.
        raise UserError(f"{VARIABLE} is empty. Name the plan. To go without one, leave it out or make it null.")
    if not step.variables.is_set(VARIABLE):
        return None
    path, report = (Path(step.variables.text(name)).expanduser().resolve() for name in (VARIABLE, "safeupgrade_report"))
    if path == report:
        raise UserError(f"safeupgrade_report would write over {VARIABLE}. Give it another name.")
    try:
        approved: Json = json.loads(path.read_bytes())
        if approved["format"] != FORMAT:
            raise ValueError
        list(differences(approved, approved))  # This shows that it has every field.
    except OSError as error:
        raise UserError(f"{VARIABLE}: {path} cannot be read: {error.strerror}.") from None
    except (KeyError, TypeError, ValueError, AttributeError):
        raise UserError(f"{VARIABLE}: {path} is no plan that safeupgrade_report has written as .json.") from None
    return approved


def require_approval(step: Step, approved: Json | None, current: Json) -> None:
    if approved is None:
        return
    path = step.variables.text(VARIABLE)
    if found := list(differences(approved, current)):
        headline = f"The roll changed nothing, because its plan differs from the approved one, {path}."
        raise UserError("\n  ".join((headline, *found, "Have a new plan approved, or remove the cause.")))
    step.roll.notes.passed["approval"] = f"the approved plan {path}"


def terms_of(step: Step) -> dict[str, list[str]]:
    return {
        "The change and its window": [*_window(step), *_staging(step)],
        "What stops the roll": _stops(step),
        "The way back": _ways_back(step),
    }


def _window(step: Step) -> list[str]:
    change, end, waves = (step.variables.text(f"safeupgrade_{name}") for name in ("change", "stop_after", "max_waves"))
    end += " from the start of the run" * (seconds_in(end) is not None)
    return [
        f"The change is {change}." if change else "No change number is set.",
        f"No wave starts that would end after {end}, and the roll then pauses." if end else "No window is set.",
        *([f"A run pauses after {waves} waves."] if waves else []),
    ]


def _staging(step: Step) -> list[str]:
    staging = Staging(step.variables, step.play.now())
    if not staging.record:
        return []
    today = staging.objection(step) or "That is so today."
    return [f"The run starts only if it succeeded on staging at least {format_duration(staging.soak)} before. {today}"]


def _stops(step: Step) -> list[str]:
    settings, timeout = step.roll.settings, format_duration(step.own.health_timeout)
    gates = listed(gate.name for gate in settings.gates)
    return [
        "A task fails, a host is lost, or a drain cannot finish.",
        f"A node, a workload or a Service is worse than before, and stays so for {timeout}.",
        f"Pods do not run on the canary, or fail there in its soak of {format_duration(settings.canary_soak)}.",
        f"One of these gates does not pass, where the cluster has its objects: {gates}.",
        *(
            ["Prometheus has a new alert, or a check is out of bounds."]
            * step.variables.is_set("safeupgrade_prometheus")
        ),
    ]


def _ways_back(step: Step) -> list[str]:
    roll = step.roll
    lines = ["A roll that has stopped resumes with the same command."]
    if roll.work.can_be_undone or roll.settings.driver.runs_kubespray:
        lines.append("The playbook roll_back gives a worker its earlier programs and settings again.")
    else:
        lines.append("The playbook roll_back takes a worker back only with a task file of yours that undoes the work.")
    has_backup = roll.settings.driver.runs_kubespray or roll.work.task_file.endswith("/kubeadm_upgrade.yml")
    if has_backup and step.variables.flag("safeupgrade_datastore_snapshot"):
        lines.append("The playbook restore_etcd takes etcd back to the snapshot from before the first change.")
    elif has_backup:
        lines.append("No snapshot of etcd is taken, since safeupgrade_datastore_snapshot is false.")
    return [*lines, "The control plane cannot be taken back node by node."]
