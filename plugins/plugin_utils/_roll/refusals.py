# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Refuses the settings and the plays that a roll could not honour."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._model.errors import UserError
from ...module_utils._model.raw import Json
from ...module_utils._plan.pools import wave_width
from .._play import Play
from .._variables import PREFIX, SPECS, Variables, refuse_misspelt
from .settings import HOST_HOOKS, RollSettings
from .state import Phase, Roll, node_names

_PER_HOST = (
    *HOST_HOOKS,
    *("node", "allow", "handover", "delete_emptydir_data", "force", "etcd", "skip_node"),
    *("download_dir", "node_backup_dir", "datastore_snapshot"),
)
_RUN_WIDE = [name for name in SPECS if name.startswith(PREFIX) and name.removeprefix(PREFIX) not in _PER_HOST]


def require_agreement(play: Play, hosts: Sequence[str]) -> None:
    """Refuses a misspelt variable, and one for the whole run that is not the same on all these hosts."""
    first = play.variables(play.host)
    names: set[str] = set()
    for host in hosts:
        own = play.variables(host)
        names.update(own.names)
        for name in _RUN_WIDE:
            # A value with the time in it differs even from itself.
            if own.value(name) != first.value(name) and play.variables(play.host).value(name) == first.value(name):
                is_inherited = name == "safeupgrade_kube_version" and own.value(name) == own.value("kube_version")
                written = "kube_version" if is_inherited else name
                raise UserError(
                    f"{written} differs between {play.host} and {host}. It holds for the whole run, "
                    "so set it for all the hosts, as in group_vars/all or with -e."
                )
    refuse_misspelt(names)


def require_unchanged(variables: Variables, parsed: Json) -> None:
    """Refuses a later play that changes what the roll has parsed."""
    for name, value in parsed.items():
        if name in _RUN_WIDE and variables.is_set(name) and variables.value(name) != value:
            raise UserError(
                f"{name} is not as it was in the play where this roll began. Set it for all the plays, "
                "or first end that roll with the role safeupgrade.k8s.finish."
            )


def is_overlay(variables: Variables) -> bool:
    return any(name.startswith("upgrade/") for name in variables.items("ansible_parent_role_names"))


def refuse_unhonoured(variables: Variables, settings: RollSettings, *, has_preflight: bool) -> None:
    refusals = {}
    if settings.applies:
        refusals["snapshot"] = "A plan from a snapshot cannot be applied."
    if settings.driver.runs_kubespray or is_overlay(variables):
        refusals["tasks"] = "Kubespray runs no task file of yours. Add -e safeupgrade_tasks= to go on without it."
    if settings.driver.removes:
        refusals |= dict.fromkeys(
            ("report", "list_moves", "approved_plan", "staging"), "A removal prints its forecast, and has no plan."
        )
    elif not has_preflight:
        why = "It needs the role safeupgrade.k8s.preflight in an earlier play, or the playbook kubespray_upgrade."
        refusals |= dict.fromkeys(
            ("prepare", "report", "approved_plan", "reserved_networks", "list_moves", "add_ons"), why
        )
        refusals |= {"check_hosts": why} if settings.checks_hosts else {}
    for name, why in refusals.items():
        if variables.is_set(PREFIX + name):
            raise UserError(f"{PREFIX}{name} is set, and this run could not honour it. {why}")
    if not has_preflight and not settings.applies:
        raise UserError("safeupgrade_apply is false, and this play cannot only plan. Use --check or the playbook plan.")


def require_linear(play: Play) -> None:
    """Refuses a strategy under which the hosts of a batch would not come to each step together."""
    if len(play.batch) > 1 and not play.strategy.endswith(("linear", "debug")):
        raise UserError(f"The play has the strategy {play.strategy}, and a roll needs strategy: linear.")


def refuse_wide_batch(roll: Roll, batch: Sequence[str]) -> None:
    due = set(node_names(roll.in_phase(Phase.DUE, among=batch)))
    others = set(node_names(roll.nodes.values())) - set(roll.access.survey.control_plane)
    for pool in (pool for pool in roll.schedule.pools if pool.max_parallel):
        others.difference_update(pool.nodes)
        most = wave_width(pool.max_parallel, len(pool.nodes))
        if len(due.intersection(pool.nodes)) > most:
            raise UserError(f"The batch has more nodes than the pool {pool.name} allows. Give the play serial: {most}.")
    most = wave_width(roll.settings.max_parallel or "100%", len(others))
    if len(due & others) > most:
        raise UserError(f"The batch is wider than safeupgrade_max_parallel allows. Give the play serial: {most}.")
