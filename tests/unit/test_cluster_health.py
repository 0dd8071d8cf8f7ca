"""Each check of the cluster. A row gives the issue's stored key too, which can never change."""

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._health.cluster_health import CLUSTER_CHECKS, assess
from ansible_collections.safeupgrade.k8s.plugins.module_utils._health.context import ClusterContext
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.observations import Readiness
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.policy import Policy
from tests.lab import manifests as m

from .scenes import UNSCHEDULABLE, cluster_of, not_ready, one_down, running, with_condition

METRICS = m.make(
    "APIService",
    "v1beta1.metrics.k8s.io",
    spec={"service": {"name": "metrics"}},
    status={"conditions": [{"type": "Available", "status": "False"}]},
)
CASES = {
    "healthy": (
        [running(m.deployment("web"), "w1"), m.budget("web", minAvailable=1)],
        {"readiness": Readiness(())},
        [],
    ),
    "API server": ([], {"readiness": Readiness(("etcd",))}, [("api_not_ready", "")]),
    "APIService": ([METRICS], {}, [("apiservice_unavailable", "api v1beta1.metrics.k8s.io")]),
    "webhook": ([m.webhook("policy")], {}, [("webhook_unavailable", "webhook policy.lab.invalid")]),
    "webhook that fails open": ([m.webhook("policy", policy="Ignore")], {}, []),
    "absent node": ([], {"expected_nodes": ["w1", "w2"]}, [("node_missing", "")]),
    "worker down": ([with_condition(m.node("w2"), "Ready", False)], {}, [("node_not_ready", "node_not_ready on w2")]),
    "control plane down": ([with_condition(m.control_plane_node("cp"), "Ready", False)], {}, [("node_not_ready", "")]),
    "critical pod": (
        [not_ready(m.pod("dns", "w1", priority=2_000_000_000))],
        {},
        [("critical_pod", "pods of Pod default/dns")],
    ),
    "Pending pod": ([m.pod("big") | {"status": UNSCHEDULABLE}], {}, [("pod_pending", "pods of Pod default/big")]),
    "Ceph at rest": ([m.budget("rook-ceph-osd", maxUnavailable=1)], {}, []),
    "Ceph recovering": ([m.budget("rook-ceph-osd-host-w1", maxUnavailable=0)], {}, [("budget_degraded", "")]),
    "Ceph waiting for a node": ([m.budget("rook-ceph-osd-host-w1", maxUnavailable=0)], {"resuming": ["w1"]}, []),
    "workload and its budget": (
        [one_down(m.deployment("web"), "w1", "w1"), m.budget("web", minAvailable=2)],
        {},
        [("workload_degraded", "Deployment default/web"), ("budget_degraded", "budget default/web")],
    ),
}


@pytest.mark.parametrize(("items", "given", "expected"), CASES.values(), ids=CASES)
def test_cluster_checks(items, given, expected):
    context = ClusterContext(cluster_of("w1", *items), **given)
    assert [(issue.finding.code, issue.key) for check in CLUSTER_CHECKS for issue in check(context)] == expected


@pytest.mark.parametrize(
    ("ready_before", "ready_now", "severity"), [(3, 2, "blocker"), (2, 2, "warning"), (1, 2, "warning")]
)
def test_only_what_is_worse_than_the_baseline_blocks(ready_before, ready_now, severity):
    def assessed(ready, baseline):
        items = running(m.deployment("web"), "w1", "w1", "w1")
        for pod in items[2 + ready :]:
            not_ready(pod)
        return assess(ClusterContext(cluster_of("w1", items), baseline), Policy(), tolerate_existing=False)

    [found] = assessed(ready_now, assessed(ready_before, None).baseline).findings
    assert (found.code, found.severity) == ("workload_degraded", severity)
