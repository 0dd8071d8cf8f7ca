# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The steps that verify nodes and return them, and the step that ends a roll.

The first host to come to `verify` or `bring_back` does it for its whole batch, and each of the others only collects
its own result. With run_once, a `when` on the first host would decide for them all.
"""

from __future__ import annotations

import time
from collections.abc import Collection, Mapping

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.raw import Json, timestamp
from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations import cluster_health_check, node_health_check
from ansible_collections.safeupgrade.k8s.plugins.module_utils._runtime.perform import validated

from .host_steps import BRING_BACK
from .machine import Phase, Roll
from .planned import Planned
from .record import note_node
from .step import Step, Survey
from .variables import HostSettings

_NO_EXPECTATIONS = {"kubelet_version": "", "kubelet_config": {}, "reboot_expected": False}
_ENDED_EARLY = "its task file ended early, with meta: end_host. The node is healthy, and back in service"


def verify(step: Step, _: Json) -> Json:
    """A first check, so that the pause, the hooks and the question to etcd meet a node that is back."""
    if step.store.read("verified", step.play.host) is None:
        settings = step.settings(BRING_BACK, step.play.batch)
        settings = {host: own for host, own in settings.items() if not step.store.read("failure", host)}
        survey = step.survey(settings)
        result = step.roll_operation("verify", _request(step, step.current_roll(), survey, settings))
        for host in settings:
            is_healthy = survey.node_of[host] in result.get("healthy", ())
            step.store.write(
                "verified", host, {"is_healthy": is_healthy, "asks_etcd": is_healthy and host in survey.etcd_hosts}
            )
            if not is_healthy:
                step.store.write("failure", host, result["msg"])
    outcome: Json = step.store.read("verified", step.play.host)
    return outcome


def bring_back(step: Step, _: Json) -> Json:
    if step.store.read("outcome", step.play.host) is None:
        settings = step.settings(BRING_BACK, step.play.batch)
        survey = step.survey(settings)
        with step.roll() as roll:
            for host in settings:
                step.store.take(BRING_BACK, host)
                if host not in roll.hosts_in(Phase.WORKING):
                    roll.enter(host, survey.node_of[host], Phase.WORKING)
            for host, outcome in _bring_back(step, roll, survey, settings).items():
                # The playbook goes on to its summary, and fails there.
                step.store.write("outcome", host, {**outcome, "failed": outcome["failed"] and not roll.is_planned})
    result: Json = step.store.take("outcome", step.play.host)
    return result


def _bring_back(
    step: Step, roll: Roll, survey: Survey, settings: Mapping[str, HostSettings], ended: Collection[str] = ()
) -> dict[str, Json]:
    """Each host's result. One node's failure does not keep the others from their return."""
    failures = {host: message for host in settings if (message := step.store.take("failure", host))}
    candidates = {host: own for host, own in settings.items() if host not in failures}
    result: Json = {}
    if candidates:
        request = _request(step, roll, survey, candidates, ended)
        for host in candidates:
            roll.move(host, Phase.VERIFYING)
        step.save(roll)  # for the summary, should the run be interrupted
        result = step.roll_operation("bring_back", request)
    for host in candidates:
        if roll.hosts[host].node in result.get("healthy", ()):
            roll.move(host, Phase.RETURNED)
            returned_at = timestamp(time.time() - result["seconds_since_return"])
            note_node(
                step.store, host, returned_at=returned_at, versions_after=result["versions"][roll.hosts[host].node]
            )
        if not result.get("has_recovered") or roll.hosts[host].phase != Phase.RETURNED:
            failures[host] = result["msg"]
        elif host in ended and not survey.is_serial(host):
            roll.move(host, Phase.SKIPPED, _ENDED_EARLY)
        else:
            roll.move(host, Phase.DONE)
    _fail(step, roll, failures)
    outcomes = {}
    for host in settings:
        step.store.take("verified", host)
        message = failures.get(host, f"{roll.hosts[host].node} is back in service.")
        outcomes[host] = {
            "changed": bool(result.get("changed")),
            "failed": host in failures,
            "msg": message,
            "is_done": roll.hosts[host].phase == Phase.DONE,
        }
    return outcomes


def _fail(step: Step, roll: Roll, failures: Mapping[str, str]) -> None:
    for host, message in failures.items():
        is_back = roll.hosts[host].phase == Phase.RETURNED
        reason = (
            "The node is back in service, but the cluster is not as it was." if is_back else message.partition("\n")[0]
        )
        roll.move(host, Phase.FAILED, reason)
    if roll.is_planned and failures:
        roll.refusal = "\n".join(dict.fromkeys(failures.values()))
    elif failures:
        _release(step, roll.nodes_of(failures))


def _request(
    step: Step, roll: Roll, survey: Survey, settings: Mapping[str, HostSettings], ended: Collection[str] = ()
) -> Json:
    variables = step.variables
    planned = step.planned if roll.is_planned else Planned()
    nodes, finished = {}, []
    for host, own in settings.items():
        node, expected = survey.node_of[host], dict(own.expected)
        # The workers would overtake a control-plane node that was left as it is.
        is_unworked = host in ended and not survey.is_serial(host)
        if roll.is_planned:
            expected["kubelet_version"] = planned.version
        if step.is_check or is_unworked:
            expected.update(_NO_EXPECTATIONS)
        if step.store.read("verified", host) and not variables.value("post_upgrade_hooks"):
            expected["stable_for"] = "0"  # the first check has waited for that, and nothing has touched the node since
        nodes[node] = validated(node_health_check.OPERATION, {"node": [node], **expected})
        if roll.is_planned and not is_unworked:
            finished.append(node)
    health = {
        "tolerate_existing": True,
        "allow": step.cluster_rules(settings.values()),
        "etcd_nodes": survey.etcd_nodes,
        "timeout": step.health_timeout,
    }
    has_cilium = variables.text("kube_network_plugin") == "cilium"
    return {
        "nodes": nodes,
        "timeout": step.health_timeout,
        "etcd_reports": step.etcd_reports(survey, settings),
        "required_pod": "k8s-app=cilium" if has_cilium else "",
        "required_pod_timeout": "0" if step.is_check else variables.text("upgrade_post_cilium_wait_timeout", "120s"),
        "health": {**validated(cluster_health_check.OPERATION, health), **step.take_over},
        "finished": finished,
        "roll": planned.name,
        "digest": planned.digest,
    }


def settle_earlier_batches(step: Step, roll: Roll) -> None:
    """Sees to the hosts that never came to `bring_back`.

    Ansible leaves a host that failed or is unreachable out of every later batch, and takes back one that `meta` ended.
    """
    lost = roll.fail_lost(set(step.play.everyone) - set(step.play.alive))
    if not roll.is_planned:
        if lost:
            _release(step, roll.nodes_of(lost))
        return
    ended = step.settings("taken_out", roll.hosts_in(Phase.WORKING))
    if ended:
        _bring_back(step, roll, step.survey(ended), ended, ended)


def _release(step: Step, nodes: Collection[str]) -> None:
    step.roll_operation("finish", {"release": list(nodes)})
