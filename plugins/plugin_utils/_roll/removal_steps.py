# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The steps that remove nodes from the cluster, for the playbook remove_node and for kubespray's."""

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.errors import UserError
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.raw import Json
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.text import counted, listed
from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations import safe_drain
from ansible_collections.safeupgrade.k8s.plugins.module_utils._report.findings import listing, of_severity
from ansible_collections.safeupgrade.k8s.plugins.module_utils._runtime.perform import validated

from .host_steps import TAKE_OUT
from .step import Step
from .work import Work, find_task_file


def drain_for_removal(step: Step, _: Json) -> Json:
    """For the playbook remove_node, which only forecasts unless it is told to apply."""
    applies, name = step.variables.flag("safeupgrade_apply"), step.variables.text("safeupgrade_tasks")
    work = step.inspect_work(find_task_file(name)) if name else Work()
    if work.version_use:
        raise UserError(f"{name} is for an upgrade. For a removal, name a task file of your own, or none.")
    nodes = _nodes_to_drain(step)
    for host in step.play.batch:
        if host not in nodes:
            step.show(f"{host} is not a node of the cluster, so nothing is done for it.")
    result = _drain(step, nodes, permanent=True, will_delete=True, only_forecasts=not applies)
    if nodes and not result["failed"] and not applies:
        moves = counted(sum(pod["action"] != "stay" for pod in result["pods"]), "pod")
        step.show(
            listing(
                f"{listed(nodes.values())} can be removed, and {moves} would move.",
                of_severity(result["findings"], "warning"),
            )
        )
        step.show("To apply: run this again with -e safeupgrade_apply=true")
    return {
        **result,
        "changed": applies and result["changed"],
        "node_of": nodes if applies else {},
        "task_file": work.path,
    }


def drain_for_kubespray(step: Step, _: Json) -> Json:
    """Kubespray uses one role both to remove a node and to change its container runtime."""
    is_runtime_change = any(
        "container-engine" in name for name in step.variables.value("ansible_parent_role_names", [])
    )
    nodes = _nodes_to_drain(step)
    result = _drain(step, nodes, permanent=not is_runtime_change, will_delete=False, only_forecasts=False)
    if result["failed"] and step.variables.flag("allow_ungraceful_removal"):
        step.show(f"{result['msg']}\nThe play goes on, because allow_ungraceful_removal is set.")
        result["failed"] = False
    return {**result, "node_names": list(step.survey({}).addresses)}


def delete_node(step: Step, _: Json) -> Json:
    return step.roll_operation("delete_node", {"node": step.survey({}).node_of[step.play.host]})


def _nodes_to_drain(step: Step) -> dict[str, str]:
    """By host. A host of etcd alone has no node, and nor has one that an earlier run removed."""
    settings = step.settings(TAKE_OUT, step.play.batch)
    survey = step.survey(settings, afresh=True)
    return {host: survey.node_of[host] for host in settings if survey.node_of.get(host) in survey.addresses}


def _drain(step: Step, nodes: dict[str, str], *, permanent: bool, will_delete: bool, only_forecasts: bool) -> Json:
    if not nodes:
        return {"failed": False, "changed": False}
    variables, settings = step.variables, step.settings(TAKE_OUT, nodes)
    whole = {"drain": True, "pod_selector": ""}  # a pod that stayed would be lost with no forecast
    options = {
        "node": list(nodes.values()),
        "overrides": [{"node": node, **settings[host].drain, **whole} for host, node in nodes.items()],
        "permanent": permanent,
        "operator_budgets": variables.value("safeupgrade_operator_budgets", []),
        "wait_for_jobs": variables.text("pre_upgrade_wait_for_jobs", "0"),
        "backup_dir": variables.text("pre_upgrade_backup_dir") or safe_drain.OPERATION.options["backup_dir"]["default"],
        **step.take_over,
    }
    checked = {**validated(safe_drain.OPERATION, options), "etcd_nodes": step.survey({}).etcd_nodes}
    request = {"options": checked, "will_delete": will_delete, "only_forecasts": only_forecasts}
    return {"failed": False, **step.roll_operation("drain", request, backup_dir=checked["backup_dir"])}
