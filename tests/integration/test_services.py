"""Drains that keep each Service's endpoints, and the hand-over of an Argo Rollout."""

import pytest

from tests import argo
from tests.lab import manifests as m
from tests.lab.client import Informer, wait_for
from tests.rolls import NOTE, Rolls
from tests.support import codes, finding


@pytest.fixture
def start_rollout(lab):
    lab.nodes("w1", "w2")
    lab.create(argo.definition())
    lab.kubectl("wait", "crd/rollouts.argoproj.io", "--for=condition=Established")

    def start(item, **versions):
        owner = lab.api.create(item)
        lab.cordon("w2")
        lab.create(*(argo.replica_set(owner, version, count) for version, count in versions.items()))
        wait_for(lambda: lab.ready("web") == sum(versions.values()), "the Rollout's pods")
        lab.cordon("w2", value=None)

    return start


@pytest.mark.parametrize("refers_to_a_workload", [False, True])
def test_a_promoted_rollout_of_one_pod_stays_up(lab, drain, start_rollout, grant, refers_to_a_workload):
    start_rollout(argo.rollout("web", 1, lab={"start": 0.3}), stable=1)
    if refers_to_a_workload:
        lab.api.patch(
            "Rollout", "web", {"spec": {"template": None, "selector": None}, "status": {"observedGeneration": "2"}}
        )
    lab.create(m.service("web"))
    observer = lab.observe()
    result = drain(kubeconfig=grant("read-only", "drain"))
    assert not result["failed"], result["msg"]
    assert [pod["outcome"] for pod in result["pods"]] == ["handed_over"]
    assert observer.lowest["web"] == 1


def test_a_hand_over_by_another_label_is_undone(lab, drain, start_rollout):
    start_rollout(argo.rollout("web", 1, selector={"tier": "front"}), stable=1)
    lab.create(argo.service("web", "stable"))
    [before] = lab.pods("web")
    lab.kubelets.failing["web"] = "CrashLoopBackOff"
    result = drain(timeout="3s")
    assert codes(result) == ["handover_failed"]
    wait_for(lambda: [pod["metadata"]["labels"] for pod in lab.pods("web")] == [before["metadata"]["labels"]])
    assert lab.pods("web")[0]["metadata"]["uid"] == before["metadata"]["uid"]
    assert lab.leftovers() == []


def test_the_gap_of_a_canarys_service_is_foreseen_and_measured(lab, drain, start_rollout):
    start_rollout(argo.rollout("web", 3, 1, lab={"start": 0.5}), stable=3, canary=1)
    lab.create(argo.service("web", "stable"), argo.service("web", "canary"))
    result = drain()
    assert not result["failed"], result["msg"]
    assert finding(result, "service_down")["name"] == "web-canary"
    down = {item["workload"]: item["seconds_down"] for item in result["workloads"] if item["seconds_down"]}
    assert list(down) == ["Service default/web-canary"]


def test_two_workloads_behind_one_service_take_turns(lab, drain):
    lab.nodes("w1", "w2")
    members = [m.stateful_set(name, labels={"pool": "db"}, lab={"start": 1}) for name in ("east", "west")]
    lab.run(*members, m.make("Service", "db", spec={"selector": {"pool": "db"}, "ports": [{"port": 1}]}), on="w1")
    counts = []

    def count(_, item):
        if item["metadata"]["name"].startswith("db-"):
            counts.append(sum(endpoint["conditions"]["ready"] for endpoint in item.get("endpoints") or ()))

    wait_for(lambda: str(lab.api.list("EndpointSlice")).count("targetRef") == 2)
    informer = Informer(lab.api, "EndpointSlice", count)
    result = drain()
    informer.stop()
    assert not result["failed"], result["msg"]
    assert min(counts) == 1


def test_a_local_balancers_pod_is_led_to_a_node_that_it_sends_to(lab, drain):
    excluded = {"node.kubernetes.io/exclude-from-external-load-balancers": ""}
    lab.nodes("w1", m.node("w2", cpu="64", labels=excluded), m.node("w3", cpu="1"))
    service = m.service("web")
    service["spec"] |= {"type": "LoadBalancer", "externalTrafficPolicy": "Local"}
    lab.run(m.deployment("web", cpu="500m"), service, on="w1")
    result = drain()
    assert not result["failed"], result["msg"]
    assert len(lab.pods("web", on="w3")) == 1


def test_a_service_that_gets_no_new_leader_stops_every_run_until_it_has_one(lab, ansible):
    def elect():
        lab.api.patch("Pod", "pg-0", {"metadata": {"labels": {"role": "primary"}}})

    lab.nodes("w1", "w2")
    lab.run(m.stateful_set("pg", 2), on="w1")
    service = m.service("pg")
    service["spec"]["selector"]["role"] = "primary"
    lab.create(service)
    elect()
    rolls = Rolls(ansible, ("w1", "w2"))
    rolls.work(NOTE)
    for _ in range(2):
        run = rolls.run(safeupgrade_health_timeout="2s")
        assert (run.code, "has taken over as its leader" in run.output) == (2, True), run.output
        assert "Down: Service default/pg had no Ready pod from the drain of w1 on, and still had none" in run.output
    elect()
    assert rolls.run().code == 0
