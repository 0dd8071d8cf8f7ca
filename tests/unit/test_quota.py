"""How a ResourceQuota bears on replacements."""

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.finding import is_safe
from tests.lab import manifests as m

from .scenes import codes_of, drain_of, running


def test_a_missing_lower_ordinal_takes_the_quota_that_an_eviction_frees():
    def drain(room):
        items = running(m.stateful_set("db", own={"podManagementPolicy": "Parallel"}), "w2", "w1")
        del items[-2]
        return drain_of("w1", "w2", items, m.quota(pods=room))

    assert "limits pods to 1, 1 used (counting db-0), 1 wanted" in drain("1").findings[-1].message
    assert (drain("1").moves[0].target, drain("2").moves[0].target) == ("", "w2")


def _short_of_one(workload, *nodes):
    return running(workload, *nodes, "")[:-1]


def test_another_workloads_missing_pod_may_take_the_quota_that_an_eviction_frees():
    def drain(other):
        result = drain_of("w1", "w2", running(m.deployment("a"), "w1", "w2"), other, m.quota(pods="4"))
        return [(f.code, f.severity, f.name) for f in result.findings], is_safe(result.findings)

    woken = ([("tight_quota", "warning", "a-0")], False)
    assert drain(_short_of_one(m.deployment("b"), "w1", "w2")) == woken
    assert drain(_short_of_one(m.stateful_set("b"), "w2", "w1")) == woken
    assert drain(running(m.deployment("b"), "w1", "w2")) == ([], True)


def test_a_controller_that_the_drain_does_not_wake_may_still_retry_just_as_quota_is_freed():
    rival = _short_of_one(m.deployment("b"), "w2", "w2")
    result = drain_of("w1", "w2", running(m.deployment("a"), "w1", "w2"), rival, m.quota(pods="4"))
    assert (codes_of(result), is_safe(result.findings)) == (["tight_quota"], False)


def test_a_parallel_sets_missing_higher_ordinal_may_take_the_quota_that_an_eviction_frees():
    def findings(management, room):
        members = _short_of_one(m.stateful_set("db", own={"podManagementPolicy": management}), "w1", "w2")
        return [(f.code, f.severity, f.name) for f in drain_of("w1", "w2", members, m.quota(pods=room)).findings]

    assert findings("Parallel", "2") == [("tight_quota", "warning", "db-0")]
    assert findings("Parallel", "3") == findings("OrderedReady", "2") == []


def test_a_missing_pod_is_no_rival_if_it_is_a_sibling_or_could_not_be_created_anyway():
    def messages(*items, **hard):
        return [finding.message for finding in drain_of("w1", "w2", *items, m.quota(**hard)).findings]

    pair = running(m.deployment("a", cpu="1"), "w1", "w2")
    stalled = _short_of_one(m.stateful_set("b"), "w2")
    stalled[-1]["status"] = {"phase": "Running"}
    assert messages(_short_of_one(m.deployment("a"), "w1", "w2"), pods="2") == []
    assert messages(pair, stalled, pods="3") == []
    assert messages(pair, _short_of_one(m.deployment("b", priorityClassName="gone")), pods="2") == []
    assert messages(pair, _short_of_one(m.deployment("b", cpu="2")), cpu="2") == []
    [message] = messages(pair, _short_of_one(m.deployment("b", cpu="1")), cpu="2")
    assert message.endswith("may go to the missing pods of Deployment default/b.")


def test_a_handover_does_not_count_on_quota_that_a_missing_pod_is_about_to_take():
    def drain(room):
        lone = running(m.deployment("a"), "w1")
        return drain_of("w1", "w2", lone, _short_of_one(m.deployment("b")), m.quota(pods=room))

    [finding] = drain("2").findings
    assert finding.code == "brief_outage"
    assert "2 used (counting the missing pods of Deployment default/b)" in finding.message
    assert [move.method for move in drain("3").moves] == ["handover"]


def test_a_replacement_that_stays_pending_keeps_its_quota():
    def drain(room):
        apart = running(m.deployment("apart", affinity=m.apart("apart")), "w1", "w2")
        return drain_of("w1", "w2", apart, running(m.deployment("lone"), "w1"), m.quota(pods=room))

    assert codes_of(drain("3")) == ["brief_outage", "pod_waits_for_node"]
    assert codes_of(drain("4")) == ["pod_waits_for_node"]


def test_a_quota_that_is_overdrawn_admits_a_pod_that_asks_for_none_of_it():
    items = running(m.deployment("free", cpu="0"), "w1", "w2"), running(m.deployment("big", cpu="2"), "w2")
    assert codes_of(drain_of("w1", "w2", *items, m.quota(cpu="1"))) == []


def test_a_handover_is_in_doubt_while_the_quota_counts_a_pod_that_was_never_created():
    def codes(counted, *others):
        quota = m.quota(pods="2") | {"status": {"used": {"pods": counted}}}
        return codes_of(drain_of("w1", "w2", running(m.deployment("a"), "w1"), quota, *others))

    leaving = m.pod("leaving", "w1")
    leaving["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    assert (codes("2"), codes("1"), codes("2", leaving)) == (["tight_quota"], [], [])
