"""What a roll notes of each node, for its summary and its record."""

from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations.drain import DrainResult
from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations.node_log import NodeLog


def drain_of(app, kubelet):
    pod = {"node": "w1", "namespace": "default", "name": app, "workload": app, "outcome": "evicted"}
    outage = {"workload": app, "nodes": ["w1"], "was_preempted": False, "is_still_down": False, "seconds_down": 2}
    return DrainResult("", [], pods=[pod], workloads=[outage], versions={"w1": {"kubelet": kubelet}})


def test_the_second_drain_of_a_failed_canary_adds_to_the_first():
    log = NodeLog()
    log.note_drain("w1", drain_of("ledger", "v1.33.4"))
    log.note_drain("w1", drain_of("shop", "v1.34.3"))
    assert list(log.outage_lines("w1")) == [f"Down: {app} had no Ready pod for 2s." for app in ("ledger", "shop")]
    assert [pod["name"] for pod in log.pods] == ["ledger", "shop"]
    assert log.versions_before == {"kubelet": "v1.33.4"}
