"""Which rollouts are a roll's doing, and what counts as their progress."""

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._health.baseline import Baseline
from ansible_collections.safeupgrade.k8s.plugins.module_utils._health.cluster_checks.workloads import rollouts_succeed
from ansible_collections.safeupgrade.k8s.plugins.module_utils._health.context import ClusterContext
from ansible_collections.safeupgrade.k8s.plugins.module_utils._health.history import History
from ansible_collections.safeupgrade.k8s.plugins.module_utils._health.rollouts import RolloutProgress, Rollouts
from tests.lab import manifests as m

from .scenes import cluster_of, running

KEY = "Deployment default/dns"
BEGUN, COMPLETE = {"replicas": 3, "updatedReplicas": 1}, {"replicas": 2, "updatedReplicas": 2}


def dns(release, status, kind=m.deployment, crashes=False, **own):
    workload, *rest = running(kind("dns", own=own, labels={"release": release}), "w1", "w2")
    workload["metadata"]["generation"], workload["status"] = 2, status
    if crashes:
        rest[-1]["status"] = {"phase": "Running", "containerStatuses": [{"restartCount": 2}]}
    return cluster_of(workload, rest)


def after_the_work(cluster):
    rollouts = Rollouts()
    rollouts.note(dns("old", COMPLETE), follows_work=False)
    rollouts.note(cluster, follows_work=True)
    return rollouts


def test_a_workload_that_kept_its_template_is_not_ours():
    assert after_the_work(dns("old", BEGUN)).ours == set()


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        (dns("new", BEGUN), {KEY}),
        (dns("new", COMPLETE, crashes=True), {KEY}),
        (dns("new", COMPLETE), set()),
        (dns("someone-elses", BEGUN), set()),
        (cluster_of(), set()),
    ],
)
def test_a_rollout_is_ours_until_it_is_complete_or_replaced(later, expected):
    rollouts = after_the_work(dns("new", BEGUN))
    rollouts.note(later, follows_work=False)
    assert rollouts.ours == expected


@pytest.mark.parametrize(
    ("cluster", "is_awaited"),
    [
        (dns("new", BEGUN), True),
        (dns("new", BEGUN, m.stateful_set), True),
        (dns("new", BEGUN, paused=True), False),
        (dns("new", BEGUN, m.stateful_set, updateStrategy={"rollingUpdate": {"partition": 1}}), False),
        (dns("new", BEGUN, m.stateful_set, updateStrategy={"type": "OnDelete"}), False),
    ],
)
def test_only_a_rollout_that_will_go_on_by_itself_is_waited_for(cluster, is_awaited):
    assert bool(RolloutProgress(after_the_work(cluster)).unfinished(cluster)) == is_awaited


def test_progress_is_coming_further_than_ever_by_a_status_that_is_up_to_date():
    stale, further = {**COMPLETE, "observedGeneration": 1}, {"replicas": 3, "updatedReplicas": 2}
    progress = RolloutProgress(after_the_work(dns("new", stale)))
    looks = [progress.has_advanced(dns("new", status), []) for status in (stale, BEGUN, BEGUN, further, BEGUN, further)]
    assert looks == [False, True, False, True, False, False]


@pytest.mark.parametrize(("damage", "expected"), [({}, ["rollout_failed"]), ({KEY: 1}, [])])
def test_a_crash_counts_unless_the_workload_was_down_before(damage, expected):
    cluster = dns("new", BEGUN, crashes=True)
    context = ClusterContext(cluster, Baseline(damage), history=History(rollouts=after_the_work(cluster)))
    assert [issue.finding.code for issue in rollouts_succeed(context)] == expected
