"""A pod's replacement starts before the pod stops."""

from concurrent.futures import ThreadPoolExecutor, wait
from datetime import datetime

import pytest

from tests.lab import manifests as m
from tests.lab.client import wait_for
from tests.support import codes, finding

SLOW = {"start": 0.3}


def generations(lab):
    kinds = ("Deployment", "PodDisruptionBudget", "HorizontalPodAutoscaler")
    return [(item["metadata"].get("generation"), item["spec"]) for kind in kinds for item in lab.api.list(kind)]


def released(lab, app):
    return [pod for pod in lab.pods(app) if "pod-template-hash" not in pod["metadata"]["labels"]]


def test_with_no_option_nothing_goes_under_its_budget_or_to_zero(lab, drain):
    lab.nodes("w1", "w2")
    lab.run(
        *m.istiod(lab=SLOW),
        m.deployment("lone", lab=SLOW),
        m.deployment("together", 3, lab=SLOW),
        m.deployment("exact", 2, lab=SLOW),
        m.budget("exact", minAvailable=2),
        m.deployment("eighty", 3, lab=SLOW),
        m.budget("eighty", minAvailable="80%"),
        on="w1",
    )
    before, observer = generations(lab), lab.observe()
    result = drain()
    assert (result["failed"], codes(result)) == (False, []), result["msg"]
    assert observer.lowest == {"istiod": 1, "lone": 1, "together": 2, "exact": 2, "eighty": 3}
    assert observer.most_pods["eighty"] == 4  # maxSurge is 25% of three, rounded up
    assert (lab.pods(on="w1"), generations(lab)) == ([], before)
    assert all(
        pod["released_at"] <= pod["evicted_at"] <= pod["gone_at"] for pod in result["pods"] if pod["released_at"]
    )


def test_the_old_pod_serves_until_the_new_one_is_available(lab, drain):
    lab.nodes("w1", "w2")
    lab.run(m.deployment("web", own={"minReadySeconds": 3}), m.service("web"), on="w1")
    [pod] = drain()["pods"]
    since = next(c for c in lab.pods("web")[0]["status"]["conditions"] if c["type"] == "Ready")["lastTransitionTime"]
    assert (datetime.fromisoformat(pod["evicted_at"]) - datetime.fromisoformat(since)).total_seconds() >= 3


def impossible(case):
    return {
        "ReadWriteOnce, a single-writer volume": (*m.volume("data"), m.deployment("web", claim="data")),
        "the Recreate strategy": (m.deployment("web", own={"strategy": {"type": "Recreate"}}),),
        "exceeded quota": (m.deployment("web"), m.quota(pods="1")),
        "didn't match pod anti-affinity rules": (m.deployment("web", affinity=m.apart("web", m.ZONE)),),
        "may be a single writer": (*m.volume("nfs", modes=["ReadWriteMany"]), m.deployment("web", claim="nfs")),
    }[case]


CAUSES = ["ReadWriteOnce, a single-writer volume", "the Recreate strategy", "exceeded quota"]


@pytest.mark.parametrize("cause", [*CAUSES, "didn't match pod anti-affinity rules", "may be a single writer"])
def test_an_impossible_handover_names_its_cause(lab, drain, cause):
    lab.nodes(*(m.node(name, labels={m.ZONE: "a"}) for name in ("w1", "w2")))
    lab.run(*impossible(cause), on="w1")
    assert cause in finding(drain(check_mode=True), "brief_outage")["message"]
    lab.run(m.budget("web", minAvailable=1))
    assert cause in finding(drain(), "budget_blocks")["message"]


def test_ask_me_first_needs_a_rule_and_is_then_handed_over(lab, drain):
    lab.nodes("w1", "w2")
    lab.run(m.deployment("web", 2, lab=SLOW), m.budget("web", maxUnavailable=0), on="w1")
    blocker = finding(drain(), "budget_blocks")
    assert "ask me first" in blocker["message"]
    observer, result = lab.observe(), drain(allow=[blocker["rule"]])
    assert ({pod["outcome"] for pod in result["pods"]}, codes(result)) == ({"handed_over"}, [])
    assert observer.lowest["web"] == 2


def test_a_deployments_annotation_wins_over_the_option(lab, drain):
    lab.nodes("w1", "w2")
    never = m.deployment("never", 2)
    never["metadata"]["annotations"] = {"safeupgrade.k8s/handover": "never"}
    lab.run(never, m.deployment("any", 2), on="w1")
    outcomes = {(pod["workload"], pod["outcome"]) for pod in drain(handover="always")["pods"]}
    assert outcomes == {("Deployment default/never", "evicted"), ("Deployment default/any", "handed_over")}


def test_a_successor_that_never_starts_is_undone_before_anything_is_evicted(lab, drain):
    lab.nodes("w1", "w2")
    lab.run(m.deployment("web"), m.deployment("other", 2), on="w1")
    before, observer = {pod["metadata"]["uid"]: pod["metadata"] for pod in lab.pods()}, lab.observe()
    lab.kubelets.failing["web"] = "ImagePullBackOff"
    result = drain(timeout="3s")
    assert "ImagePullBackOff" in finding(result, "handover_failed")["message"]
    assert sorted(pod["outcome"] for pod in result["pods"]) == ["restored", "stayed", "stayed"]
    wait_for(lambda: len(lab.pods()) == 3)
    for meta in (pod["metadata"] for pod in lab.pods()):
        assert [meta[key] for key in ("labels", "ownerReferences")] == [
            before[meta["uid"]][key] for key in ("labels", "ownerReferences")
        ]
    assert (observer.lowest, lab.is_cordoned("w1"), lab.leftovers()) == ({"web": 1, "other": 2}, False, [])


@pytest.mark.parametrize(
    ("change", "ready"),
    [
        ({"template": {"metadata": {"annotations": {"lab/start": "1"}}}}, 1),
        ({"replicas": 3}, 3),
        ({"replicas": 0}, 0),
        (None, 0),
    ],
    ids=["rollout", "scale up", "scale to zero", "deletion"],
)
def test_a_change_of_the_deployment_in_mid_handover(lab, drain, change, ready):
    lab.nodes("w1", "w2")
    lab.run(m.deployment("web", lab={"start": 1.5}), m.budget("web", minAvailable=1), on="w1")
    observer = lab.observe()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(drain)
        wait_for(lambda: released(lab, "web"))
        lab.api.patch("Deployment", "web", {"spec": change}) if change else lab.api.delete("Deployment", "web")
    assert not running.result()["failed"], running.result()["msg"]
    assert (lab.pods(on="w1"), released(lab, "web")) == ([], [])
    wait_for(lambda: lab.ready("web") == len(lab.pods("web")) == ready)
    assert observer.lowest["web"] == min(ready, 1)


@pytest.mark.parametrize(
    "change",
    [
        {"spec": {"replicas": 2}},
        {"metadata": {"annotations": {"note": "x"}}},
        {"spec": {"template": {"metadata": {"annotations": {"note": "x"}}}}},
    ],
    ids=["scale", "annotate", "rollout"],
)
def test_force_does_not_take_a_pod_in_handover_for_a_bare_one(lab, drain, change):
    lab.nodes("w1", "w2")
    lab.run(m.deployment("web", lab={"start": 1.5}), on="w1")
    observer = lab.observe()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(drain, force=True)
        wait_for(lambda: released(lab, "web"))
        lab.api.patch("Deployment", "web", change)
    assert (running.result()["failed"], observer.lowest["web"]) == (False, 1), running.result()["msg"]


def test_annotations_that_keep_coming_do_not_restart_the_handover(lab, drain):
    lab.nodes("w1", "w2")
    lab.run(m.deployment("web", lab={"start": 2}), on="w1")
    observer = lab.observe()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(drain, timeout="20s")
        while not wait([running], timeout=0.3).done:
            lab.api.patch("Deployment", "web", {"metadata": {"annotations": {"seen": str(datetime.now())}}})
    assert (running.result()["failed"], observer.lowest["web"], observer.moves) == (False, 1, 1)


def test_the_node_that_was_to_take_the_pod_dies(lab, drain):
    lab.nodes("w1", "w2")
    lab.run(m.deployment("web", lab={"start": 1.5}), on="w1")
    observer = lab.observe()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(drain, timeout="4s")
        wait_for(lambda: lab.pods(on="w2"))
        lab.kubelets.die("w2")
    assert codes(running.result(), "blocker") == ["handover_failed"]
    assert (observer.lowest["web"], lab.is_cordoned("w1"), lab.leftovers()) == (1, False, [])


def test_the_drained_node_dies(lab, drain):
    lab.nodes("w1", "w2")
    lab.run(m.deployment("web", lab={"start": 1.5}), m.deployment("pair", 2), on="w1")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(drain)
        wait_for(lambda: released(lab, "web"))
        lab.kubelets.die("w1")
    assert not running.result()["failed"], running.result()["msg"]
    wait_for(lambda: (lab.ready("web"), lab.ready("pair")) == (1, 2))
    assert all(pod["metadata"].get("deletionTimestamp") for pod in lab.pods(on="w1"))


def limit_pods(lab, most):
    lab.create(m.quota(pods=most))
    wait_for(lambda: lab.api.get("ResourceQuota", "quota")["status"].get("used"), "the quota to be counted")


def refused_creations(lab):
    return [event["message"] for event in lab.events("ReplicaSet") if event["reason"] == "FailedCreate"]


def test_handovers_take_turns_under_a_quota_with_room_for_one(lab, drain):
    lab.nodes("w1", "w2")
    lab.run(*(m.deployment(app, lab={"start": 0.3, "stop": 1}) for app in "abc"), on="w1")
    limit_pods(lab, "4")
    observer, result = lab.observe(), drain()
    assert [pod["outcome"] for pod in result["pods"]] == ["handed_over"] * 3, result["msg"]
    assert (observer.lowest, refused_creations(lab)) == ({"a": 1, "b": 1, "c": 1}, [])


def test_a_handover_waits_for_the_quota_that_another_pod_frees(lab, drain):
    lab.nodes("w1", "w2")
    lab.run(m.deployment("web", lab=SLOW), m.pod("bare", "w1", lab={"stop": 2}), on="w1")
    limit_pods(lab, "2")
    observer, result = lab.observe(), drain(force=True)
    assert (result["failed"], observer.lowest["web"], refused_creations(lab)) == (False, 1, []), result["msg"]
    assert any("its replacement cannot be created yet: exceeded quota" in line for line in result["said"])


def test_a_handover_whose_quota_is_taken_meanwhile_becomes_an_eviction_where_that_is_harmless(lab, drain):
    lab.nodes("w1", "w2")
    lab.run(m.deployment("web", 2, lab={"start": 2}), on="w1")
    limit_pods(lab, "3")
    observer = lab.observe()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(drain, handover="always")
        wait_for(lambda: len(lab.pods("web")) == 3, "the first successor")
        lab.api.patch("ResourceQuota", "quota", {"spec": {"hard": {"pods": "2"}}})
    result = running.result()
    assert sorted(pod["outcome"] for pod in result["pods"]) == ["evicted", "handed_over"], result["msg"]
    assert (observer.lowest["web"], lab.ready("web")) == (1, 2)
