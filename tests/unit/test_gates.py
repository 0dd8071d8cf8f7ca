"""What the gates make of each operator's objects."""

import time

import jmespath
import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._health.cluster_health import assess
from ansible_collections.safeupgrade.k8s.plugins.module_utils._health.context import ClusterContext
from ansible_collections.safeupgrade.k8s.plugins.module_utils._health.history import History
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.finding import blockers
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.gate import GatedObject, GateReading, parse_gates
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.policy import Policy
from tests import operators as o
from tests.support import codes, finding

from .scenes import cluster_of, on_snapshot

NOW = time.time()
IN_SYNC = [
    o.longhorn(),
    o.longhorn("unknown", "detached"),
    o.ceph(at=NOW),
    o.ceph("OSDMAP_FLAGS", at=NOW),
    o.postgres(),
    o.elasticsearch(),
    o.rabbitmq(),
    o.rabbitmq(quorumStatus="ok"),
    o.percona(),
]
RECOVERING = {
    "status.robustness is degraded": o.longhorn("degraded"),
    "status.robustness is faulted": o.longhorn("faulted", "detached"),
    "status.robustness is unknown": o.longhorn("unknown"),
    "12/300 objects": o.ceph("PG_DEGRADED", at=NOW),
    "MGR_DOWN": o.ceph("MGR_DOWN", at=NOW),
    "HEALTH_ERR": o.ceph(at=NOW, health="HEALTH_ERR"),
    "status.readyInstances is 2": o.postgres(readyInstances=2),
    "status.targetPrimary is b": o.postgres(targetPrimary="b"),
    "Switchover in progress": o.postgres(phase="Switchover in progress"),
    "status.health is yellow": o.elasticsearch(health="yellow"),
    "status.observedGeneration is 0": o.elasticsearch(observedGeneration=0),
    "AllReplicasReady": o.rabbitmq("False"),
    "quorum-critical: main-0": o.rabbitmq(quorumStatus="quorum-critical: main-0"),
    "status.pxc.ready is 2": o.percona(2, "initializing"),
}
GATE = {
    "name": "mine",
    "api_version": "longhorn.io/v1beta2",
    "kind": "Volume",
    "require": "spec.numberOfReplicas > `2`",
}


@pytest.fixture
def check(tmp_path):
    return lambda item, **params: on_snapshot(tmp_path, "cluster_health_check", "w1", item, **params)


@pytest.mark.parametrize("item", IN_SYNC, ids=lambda item: item["kind"])
def test_data_that_is_in_sync_passes(check, item):
    assert codes(check(item)) == []


@pytest.mark.parametrize("sign", RECOVERING)
def test_data_that_recovers_blocks_and_says_how_far_it_is(check, sign):
    result = check(RECOVERING[sign])
    assert (codes(result, "blocker"), sign in result["msg"]) == (["data_not_synced"], True)


@pytest.mark.parametrize(
    ("before", "after", "blocks"),
    [
        (o.longhorn("degraded"), o.longhorn("degraded"), False),
        (o.longhorn("degraded"), o.longhorn("faulted", "detached"), True),
        (o.ceph("MON_CLOCK_SKEW", at=NOW), o.ceph("MON_CLOCK_SKEW", at=NOW), False),
        (o.ceph("MON_CLOCK_SKEW", at=NOW), o.ceph("MON_CLOCK_SKEW", "PG_DEGRADED", at=NOW), True),
        (o.elasticsearch(health="yellow"), o.elasticsearch(health="yellow"), False),
        (o.elasticsearch(health="yellow"), o.elasticsearch(health="red"), True),
    ],
)
def test_an_old_fault_is_excused_and_hides_no_new_one(check, before, after, blocks):
    baseline = check(before, tolerate_existing=True)["baseline"]
    assert check(after, baseline=baseline)["failed"] == blocks


@pytest.mark.parametrize(
    ("before", "after", "sign"),
    [
        (o.ceph(at=NOW), o.ceph("BLUESTORE_SLOW_OP_ALERT", at=NOW), "BLUESTORE_SLOW_OP_ALERT"),
        (o.ceph(at=NOW), o.ceph("RECENT_CRASH", at=NOW), "RECENT_CRASH"),
        (o.rabbitmq(quorumStatus="ok"), o.rabbitmq(quorumStatus="unavailable"), "quorumStatus is unavailable"),
    ],
)
def test_what_says_nothing_against_the_datas_copies_only_warns(check, before, after, sign):
    result = check(after, baseline=check(before)["baseline"])
    assert finding(result, "data_not_synced")["severity"] == "warning"
    assert sign in finding(result, "data_not_synced")["message"]


def test_a_user_can_require_more_of_a_built_in_gate(check):
    gates = [{"name": "rook-ceph", "require": "status.ceph.health == 'HEALTH_OK'"}]
    assert codes(check(o.ceph("RECENT_CRASH", at=NOW), gates=gates), "blocker") == ["data_not_synced"]


def test_a_critical_quorum_says_how_to_have_it_read_again(check):
    result = check(o.rabbitmq(quorumStatus="quorum-critical: main-0"))
    assert "a new annotation" in finding(result, "data_not_synced")["fix"]


def rolled(planned, *later):
    """Looks at an object's states in turn, as a roll does. Gives which of the later ones block, and the history."""
    [gate] = [gate for gate in parse_gates((), "gates") if gate.kind == planned["kind"]]
    history, baseline, blocks = History(), None, []
    for raw in (planned, *later):
        unmet = [expression for expression in gate.require if not jmespath.search(expression, raw)]
        readings = [GateReading(gate, [GatedObject(raw, unmet)])]
        cluster = cluster_of("w1")
        cluster.now = NOW
        context = ClusterContext(cluster, baseline, history=history if blocks else None, gates=readings)
        findings, today = assess(context, Policy(), tolerate_existing=True)
        blocks.append(bool(blockers(findings)))
        baseline = baseline if blocks[-1] else today
    return blocks[1:], history


HEALTHY, DEGRADED, DETACHED = o.longhorn(), o.longhorn("degraded"), o.longhorn("unknown", "detached")
CRITICAL, UNAVAILABLE = (o.rabbitmq(quorumStatus=text) for text in ("quorum-critical: main-0", "unavailable"))
STATES = {
    "always degraded": ([DEGRADED, DEGRADED, DETACHED, DEGRADED], [False, False, False]),
    "always degraded, and detached at the first look": ([DEGRADED, DETACHED, DEGRADED], [False, False]),
    "recovered once": ([DEGRADED, DEGRADED, HEALTHY, DEGRADED], [False, False, True]),
    "degraded by the roll": ([HEALTHY, HEALTHY, DEGRADED, DETACHED, HEALTHY], [False, True, True, False]),
    "healthy when it was detached": ([HEALTHY, HEALTHY, DETACHED], [False, False]),
    "never seen healthy": ([DETACHED, DETACHED, DEGRADED, DETACHED], [False, True, False]),
    "a quorum that was always critical": ([CRITICAL, CRITICAL, UNAVAILABLE, CRITICAL], [False, False, False]),
    "a quorum that was never read": ([UNAVAILABLE, UNAVAILABLE, CRITICAL], [False, True]),
}


@pytest.mark.parametrize(("states", "blocks"), STATES.values(), ids=STATES)
def test_a_state_that_is_not_known_is_no_recovery(states, blocks):
    assert rolled(*states)[0] == blocks


def test_what_a_gate_excuses_is_kept_for_the_summary():
    assert rolled(DEGRADED, DEGRADED, DETACHED)[1].excused == {
        "Volume default/main": "Volume default/main does not pass the gate longhorn: status.robustness is degraded, "
        "and status.state is attached. It was so when the roll began."
    }
    assert rolled(HEALTHY, DEGRADED)[1].excused == {}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, []),
        ({"require": "spec.numberOfReplicas > `3`"}, ["data_not_synced"]),
        ({"require": "status.state"}, ["data_not_synced"]),
        ({"require": "`false`", "namespace": "other"}, ["not_checked"]),
        ({"require": "`false`", "selector": "team=a"}, ["not_checked"]),
    ],
)
def test_a_users_gate_must_be_true_from_the_start(check, change, expected):
    result = check(o.longhorn(), gates=[GATE | change], tolerate_existing=True)
    assert (codes(result), result["failed"]) == (expected, expected == ["data_not_synced"])


@pytest.mark.parametrize(
    ("gates", "cause"),
    [
        ([GATE | {"require": "status.["}], "The gate mine: require 'status.[' is not valid JMESPath"),
        ([GATE | {"require": "begins(status.state)"}], "Unknown function: begins()"),
        ([GATE | {"require": True}], "not text"),
        ([GATE | {"timeout": "soon"}], "'soon' is not a duration"),
        ([GATE | {"requires": "x"}], "is not a mapping with the keys"),
        ([{"name": "longhorm", "timeout": "4h"}], "needs api_version and kind and require"),
        ([GATE, GATE], "two gates have the name 'mine'"),
    ],
)
def test_a_bad_gate_is_refused(check, gates, cause):
    assert cause in finding(check(o.postgres(), gates=gates), "error")["message"]
