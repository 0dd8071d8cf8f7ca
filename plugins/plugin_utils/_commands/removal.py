# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Removes nodes from the cluster, for the playbook remove_node and for kubespray's."""

import re

from ...module_utils._model.errors import UserError
from ...module_utils._model.raw import Json
from ...module_utils._model.text import counted, listed
from ...module_utils._operations import safe_drain
from ...module_utils._plan.pools import wave_width
from ...module_utils._report.findings import listing, of_severity
from ...module_utils._runtime.perform import validated
from .._play import Play
from .._roll.cluster import Cluster
from .._roll.planning import DEFAULT_WIDTH
from .._roll.settings import host_settings, shared_drain_options
from .._roll.work import SHIPPED, work_of_task_file
from .cluster import surveyed


def drain_for_removal(play: Play) -> Json:
    """For the playbook remove_node, which only forecasts unless it is told to apply."""
    variables = play.variables(play.host)
    applies, name = variables.flag("safeupgrade_apply"), variables.text("safeupgrade_tasks")
    if name in SHIPPED:
        raise UserError(f"{name} is for an upgrade. For a removal, name a task file of your own, or none.")
    task_file = work_of_task_file(play, variables).task_file if name else ""
    cluster = surveyed(play)
    nodes = _nodes_to_drain(play, cluster)
    _require_intent(play, cluster, "safeupgrade_hosts")
    for host in play.batch:
        if host not in nodes:
            play.show(f"{host} is not a node of the cluster, so nothing is done for it.")
    result = _drain(play, cluster, nodes, permanent=True, will_delete=True, only_forecasts=not applies)
    if nodes and not result["failed"] and not applies:
        moves = counted(sum(pod["action"] != "stay" for pod in result["pods"]), "pod")
        headline = f"{listed(nodes.values())} can be removed, and {moves} would move."
        play.show(listing(headline, of_severity(result["findings"], "warning")))
        play.show("To apply: run this again with -e safeupgrade_apply=true")
    return {
        **result,
        "changed": applies and result["changed"],
        "node_of": nodes if applies else {},
        "task_file": task_file,
    }


def drain_for_kubespray(play: Play) -> Json:
    """Kubespray uses one role both to remove a node and to change its container runtime."""
    variables, cluster = play.variables(play.host), surveyed(play)
    is_removal = not any("container-engine" in name for name in variables.items("ansible_parent_role_names"))
    nodes = _nodes_to_drain(play, cluster)
    if not variables.flag("safeupgrade_apply", True):
        raise UserError("safeupgrade_apply is false, so nothing was changed.")
    if is_removal:
        _require_intent(play, cluster, "node")
    result = _drain(play, cluster, nodes, permanent=is_removal, will_delete=False, only_forecasts=False)
    if result["failed"] and variables.flag("allow_ungraceful_removal"):
        play.show(f"{result['msg']}\nThe play goes on, because allow_ungraceful_removal is set.")
        result["failed"] = False
    return {**result, "node_names": list(cluster.survey.addresses)}


def delete_node(play: Play) -> Json:
    cluster = surveyed(play)
    cluster.match([play.host])
    return cluster.delete_node(cluster.survey.node_of[play.host])


def _nodes_to_drain(play: Play, cluster: Cluster) -> dict[str, str]:
    """By host. A host of etcd alone has no node, and nor has one that an earlier run removed."""
    survey = cluster.survey
    cluster.match(play.batch)
    return {host: survey.node_of[host] for host in play.batch if survey.node_of.get(host) in survey.addresses}


def _require_intent(play: Play, cluster: Cluster, variable: str) -> None:
    """A removal cannot be undone, so a pattern that matches more than was meant must not get that far."""
    variables, survey = play.variables(play.host), cluster.survey
    pattern = ",".join(map(str, variables.items(variable)))
    if re.search(r"[*?~]", pattern):
        raise UserError(f"{variable}: a removal takes the names of hosts or groups, and '{pattern}' has a wildcard.")
    nodes = [survey.node_of[host] for host in play.batch if survey.node_of.get(host) in survey.addresses]
    workers = len(survey.addresses) - len(survey.control_plane)
    width = wave_width(variables.text("safeupgrade_max_parallel") or DEFAULT_WIDTH, workers)
    stated = variables.number("safeupgrade_remove_count")
    if len(nodes) > (stated or width):
        raise UserError(
            f"This would remove {counted(len(nodes), 'node')} of {len(survey.addresses)}: {listed(nodes, most=12)}. "
            f"If you mean that, add -e safeupgrade_remove_count={len(nodes)}"
        )


def _drain(
    play: Play, cluster: Cluster, nodes: dict[str, str], *, permanent: bool, will_delete: bool, only_forecasts: bool
) -> Json:
    if not nodes:
        return {"failed": False, "changed": False}
    variables = {node: play.variables(host) for host, node in nodes.items()}
    whole = {"drain": True, "pod_selector": ""}  # a pod that stayed would be lost with no forecast
    options = {
        **shared_drain_options(list(variables.values())),
        **cluster.take_over,
        "node": list(variables),
        "overrides": [{"node": node, **host_settings(own).drain, **whole} for node, own in variables.items()],
        "permanent": permanent,
    }
    checked = {**validated(safe_drain.OPERATION, options), "etcd_nodes": cluster.survey.etcd_nodes}
    result = cluster.drain_for_removal(
        {"options": checked, "will_delete": will_delete, "only_forecasts": only_forecasts}
    )
    return {"failed": False, **result}
