# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What each host does for itself. These steps run side by side, so they only leave notes for the engine's verbs."""

from __future__ import annotations

from ...module_utils._model.observations import EtcdReport, parse_etcd_reports
from ...module_utils._model.raw import Json
from ...module_utils._operations import etcd_member_info
from .._play import Play, Store
from .failures import describe_failure
from .settings import host_settings
from .state import Phase, Run


def check_host(play: Play, store: Store[Run]) -> Json:
    roll = store.read().current
    if roll is None or not roll.in_phase(Phase.DUE, among=[play.host]):
        return {}
    is_wanted = roll.plays.needs_host if roll.settings.checks_hosts is None else roll.settings.checks_hosts
    if is_wanted and (problem := play.reach_host()):
        with store.edit() as run:
            own = run.rolls[-1].nodes[play.host]
            own.problem, own.is_unreachable, own.hooks = problem, True, {}
    return {}


def arrive(play: Play, store: Store[Run]) -> Json:
    """Adds the host to the batch. A role may have a `when`, so only the hosts themselves can say who is in it.

    It also says whether anything comes between the work and the uncordon, which most workers can skip.
    """
    with store.edit() as run:
        run.arrivals.append(play.host)
    roll, own = run.current, host_settings(play.variables(play.host))
    may_be_a_member = roll is None or play.host not in roll.access.node_of or play.host in roll.access.etcd_hosts
    has_interlude = may_be_a_member or own.prompts_after or bool(own.hooks["post_upgrade_hooks"])
    return {"has_interlude": has_interlude and not (roll and roll.settings.driver.removes)}


def ask_etcd(play: Play, store: Store[Run], member: str) -> Json:
    roll = store.read().rolls[-1]
    node = roll.access.node_of[member]
    # One that was healthy, or has just been worked on, is waited for.
    was_healthy = roll.health.etcd_reports.get(node, EtcdReport()).healthy
    is_restarting = was_healthy or roll.in_phase(Phase.WORKING, among=[member])
    report, variables = EtcdReport(error="safeupgrade_check_hosts is false"), play.variables(member)
    if roll.settings.checks_hosts is not False:
        timeout = variables.duration("safeupgrade_health_timeout") if is_restarting and not roll.is_check else 0
        options = {**variables.mapping("safeupgrade_etcd"), "timeout": str(timeout)}
        result = play.call(etcd_member_info.OPERATION, options)
        error = result.get("msg", "").partition("\n")[0].rstrip(".")
        report = EtcdReport(error=error) if result.get("failed") else parse_etcd_reports({node: result})[node]
    with store.edit() as run:
        run.rolls[-1].health.etcd_reports[node] = report
    return {"version": report.version}


def note_failure(play: Play, store: Store[Run]) -> Json:
    """Notes the failure of a hook, which the role has rescued."""
    with store.edit() as run:
        roll = run.rolls[-1]
        description = describe_failure(play, roll, play.host)
        if play.events.failures[play.host].hook == "after_node":
            roll.nodes[play.host].is_hook_owed = True
            roll.stop.add(f"{roll.nodes[play.host].node} is in service, but a hook failed. {description}")
        else:
            roll.nodes[play.host].problem = description
    return {}
