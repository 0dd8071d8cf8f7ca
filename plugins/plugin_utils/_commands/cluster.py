# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The steps of playbooks that are no part of a roll, such as status, pause and recover."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise

from ...module_utils._model.errors import UserError
from ...module_utils._model.ownership import describe
from ...module_utils._model.raw import Json
from ...module_utils._model.text import listed
from ...module_utils._model.version import parse_version
from ...module_utils._operations import upgrade_state
from ...module_utils._operations.drain_plan import DrainRequest
from ...module_utils._operations.roll.home import read_status, request_pause
from ...module_utils._operations.roll.plain import drain
from .._cluster_access import ClusterAccess
from .._play import Play
from .._roll.settings import DRIVERS, host_settings, policy_of
from .._variables import operator_of, refuse_misspelt

MOST_VERSIONS = 5  # as many as stepwise_upgrade.yml has rolls
_LONGEST_REASON = 300


def _surveyed(play: Play) -> ClusterAccess:
    refuse_misspelt(play.variables(play.host).names)
    access = ClusterAccess.of(play)
    access.take_survey(play)
    return access


def pause(play: Play) -> Json:
    variables = play.variables(play.host)
    reason = variables.text("safeupgrade_pause_reason")[:_LONGEST_REASON]
    asked = _surveyed(play).send(play, request_pause, operator_of(variables), reason)
    if not asked.runs:
        play.show("No roll is running on this cluster, so there is nothing to pause.")
        return {}
    verb = "would be" if play.is_check else "has been"
    lines = [f"The roll of {describe(run)} {verb} asked to pause before its next wave." for run in asked.runs]
    if asked.held:
        lines.append(f"A roll is at work on {listed(asked.held)}.")
    if asked.is_any_unknown:
        lines.append("This machine cannot tell whether a run elsewhere has been killed.")
    play.show("\n".join(lines))
    return {"changed": True}


def status(play: Play) -> Json:
    found = _surveyed(play).send(play, read_status)
    play.show(found.text)
    return {"status": found._asdict()}


def recover(play: Play) -> Json:
    variables, access = play.variables(play.host), _surveyed(play)
    undoes = variables.flag("safeupgrade_apply")
    options = {"state": "recovered" if undoes else "listed", "take_over": variables.flag("safeupgrade_take_over")}
    result = play.call(upgrade_state.OPERATION, {**access.connection, **options})
    if not result.get("failed"):
        roll = access.send(play, read_status)
        lines = [roll.text, result["text"]] if roll.state != "none" else [result["text"]]
        if any(item["live"] for item in result["leftovers"]):
            lines.append("If you are sure that those runs have ended, add -e safeupgrade_take_over=true")
        if not undoes and not all(item["live"] for item in result["leftovers"]):
            lines.append("To undo them, run this again with -e safeupgrade_apply=true")
        play.show("\n".join(lines))
    return result


def drain_for_runtime(play: Play) -> Json:
    """Drains the batch where kubespray is about to replace its container runtime."""
    variables, access = play.variables(play.host), _surveyed(play)
    if not variables.flag("safeupgrade_apply", True):
        raise UserError("safeupgrade_apply is false, and this play cannot only plan. Use --check.")
    access.match(play, play.batch)
    present = (host for host in play.batch if access.node_of.get(host) in access.survey.addresses)
    hosts = {access.node_of[host]: host_settings(play.variables(host), DRIVERS["remove-node.yml"]) for host in present}
    if not hosts:
        return {}
    policy = policy_of(hosts.values(), {node: own.drain.settings for node, own in hosts.items()})
    request = DrainRequest(list(hosts), replace(policy, permanent=False), next(iter(hosts.values())).backup_dir)
    result = access.send(play, drain, request)
    play.note_drain(result)
    if result.has_failed and variables.flag("allow_ungraceful_removal"):
        play.show(f"{result.message}\nThe play goes on, because allow_ungraceful_removal is set.")
        return {"changed": result.changed}
    return result.as_result()


def check_versions(play: Play) -> Json:
    variables = play.variables(play.host)
    texts = variables.value("safeupgrade_kube_versions")
    if not isinstance(texts, list) or not 0 < len(texts) <= MOST_VERSIONS:
        raise UserError(f"safeupgrade_kube_versions must be a list of 1 to {MOST_VERSIONS} versions, the oldest first.")
    versions = [version for text in texts if (version := parse_version(str(text), "safeupgrade_kube_versions"))]
    for earlier, later in pairwise(versions):
        if later < earlier or later.minor > earlier.minor + 1:
            raise UserError(
                f"safeupgrade_kube_versions: {later} cannot follow {earlier}. "
                "List the versions with the oldest first, and leave out no minor version."
            )
    if variables.text("kube_version") != "unset" or variables.text("safeupgrade_kube_version") != "unset":
        raise UserError("Leave out -e kube_version, which would overrule each version of safeupgrade_kube_versions.")
    return {}
