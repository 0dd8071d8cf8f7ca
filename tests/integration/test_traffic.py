"""Pods leave their Services, and nodes their load balancers, before they stop."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.lab import manifests as m
from tests.lab.client import Informer, wait_for
from tests.support import codes, finding

from .test_faults import kill_after

EXCLUDED = "node.kubernetes.io/exclude-from-external-load-balancers"


@pytest.fixture
def web(lab):
    lab.nodes("w1", "w2", "w3")
    lab.run(m.deployment("web", 3), m.service("web"), m.budget("web", minAvailable=3), on="w1")


def withdrawn(lab):
    return lab.api.list("Pod", labelSelector="!app", fieldSelector="spec.nodeName=w1")


def endpoints(item):
    return {endpoint["targetRef"]["name"] for endpoint in item["endpoints"] or () if endpoint["conditions"]["ready"]}


def assert_whole(lab):
    wait_for(lambda: (lab.ready("web"), len(lab.pods("web")), withdrawn(lab)) == (3, 3, []))
    assert lab.leftovers() == []


def test_a_pod_is_out_of_its_service_for_the_delay_before_it_stops(lab, web, drain, grant):
    old = {pod["metadata"]["name"] for pod in lab.pods("web")}
    last_routed, first_stopping, served = {}, {}, []

    def note_endpoints(_, item):
        if item["metadata"]["name"].startswith("web"):
            served.append(len(endpoints(item)))
            for name in old - endpoints(item):
                last_routed.setdefault(name, time.monotonic())

    def note_pod(_, pod):
        if pod["metadata"].get("deletionTimestamp"):
            first_stopping.setdefault(pod["metadata"]["name"], time.monotonic())

    wait_for(lambda: any(endpoints(item) == old for item in lab.api.list("EndpointSlice") if "web" in str(item)))
    informers = [Informer(lab.api, "EndpointSlice", note_endpoints), Informer(lab.api, "Pod", note_pod)]
    try:
        result = drain(traffic_delay="3s", kubeconfig=grant("read-only", "drain"))
    finally:
        for informer in informers:
            informer.stop()
    assert not result["failed"], result["msg"]
    assert min(served) == 3
    assert all(first_stopping[name] - last_routed[name] > 2.5 for name in old)
    assert max(last_routed.values()) < min(first_stopping.values()), "they wait side by side"
    wait_for(lambda: lab.api.get("PodDisruptionBudget", "web")["status"]["currentHealthy"] == 3)


def test_a_policy_keeps_its_pod_and_the_result_says_so(lab, web, drain, proxy):
    lab.create(m.make("NetworkPolicy", "guard", spec={"podSelector": {"matchLabels": {"app": "web"}}}))
    result = drain(traffic_delay="0.2", kubeconfig=proxy.kubeconfig)
    assert not result["failed"], result["msg"]
    assert not any('"app": null' in request.body for request in proxy.requests)
    assert "NetworkPolicy default/guard" in finding(result, "requests_at_risk")["message"]


def test_the_drain_goes_on_where_admission_refuses_the_withdrawal(lab, web, drain, proxy):
    denial = {"message": 'admission webhook "labels.lab.invalid" denied the request: the label app is required'}
    proxy.before = lambda request: (400, {}, json.dumps(denial).encode()) if '"app": null' in request.body else None
    result = drain(traffic_delay="0.2", kubeconfig=proxy.kubeconfig)
    assert (result["failed"], lab.pods(on="w1"), lab.ready("web")) == (False, [], 3), result["msg"]
    assert "the label app is required" in finding(result, "requests_at_risk")["message"]


def test_a_withdrawn_pod_returns_if_its_replacement_fails(lab, web, drain):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(drain, traffic_delay="1m", timeout="8s")
        wait_for(lambda: len(withdrawn(lab)) == 3)
        lab.kubelets.failing["web"] = "ImagePullBackOff"
        for pod in lab.pods("web"):
            lab.api.delete("Pod", pod["metadata"]["name"], gracePeriodSeconds=0)
        wait_for(lambda: not withdrawn(lab))
        assert not running.done()
    assert running.result()["failed"]
    assert_whole(lab)
    assert len(lab.pods("web", on="w1")) == 3


@pytest.mark.parametrize("remedy", ["rerun", "uncordon", "recover"])
def test_a_drain_that_is_killed_after_a_withdrawal(lab, web, run, drain, proxy, remedy):
    observer = lab.observe()
    kill_after("withdrawal", proxy)
    assert withdrawn(lab)
    assert "handover_unfinished" in codes(run("cluster_health_check"))
    if remedy == "rerun":
        assert not drain(traffic_delay="0.2")["failed"]
    if remedy == "recover":
        assert not run("upgrade_state", state="recovered")["failed"]
    else:
        assert not drain(state="uncordoned")["failed"]
    assert_whole(lab)
    assert observer.lowest["web"] == 3


@pytest.mark.parametrize("before", [None, "", "false"])
def test_a_drained_node_leaves_the_load_balancers_and_gets_back_what_it_had(lab, drain, before):
    lab.nodes(m.node("w1", labels={} if before is None else {EXCLUDED: before}), "w2")
    drain()
    assert lab.node("w1")["metadata"]["labels"][EXCLUDED] == "true"
    drain()
    drain(state="uncordoned")
    assert lab.node("w1")["metadata"]["labels"].get(EXCLUDED) == before


def test_the_load_balancers_get_their_delay_while_the_pods_stop(lab, drain):
    lab.nodes("w1", "w2")
    exposed = m.service("other")
    exposed["spec"]["type"] = "NodePort"
    lab.run(m.deployment("web", 1, lab={"stop": 25}), exposed, on="w1")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(drain, traffic_delay="3s")
        wait_for(lambda: EXCLUDED in lab.node("w1")["metadata"]["labels"])
        excluded_at, (old,) = time.monotonic(), lab.pods("web", on="w1")
        assert (bool(old["metadata"].get("deletionTimestamp")), lab.ready("web")) == (True, 1)
        lab.api.delete("Pod", old["metadata"]["name"], gracePeriodSeconds=0)
    assert not running.result()["failed"]
    assert time.monotonic() - excluded_at > 2.5
    drain(state="uncordoned")
    assert EXCLUDED not in lab.node("w1")["metadata"]["labels"]


def test_the_last_node_that_announces_services_stays_in_the_load_balancers(lab, drain):
    lab.nodes("w1", m.node("cp1", labels={EXCLUDED: ""}))
    assert not drain()["failed"]
    assert EXCLUDED not in lab.node("w1")["metadata"]["labels"]


def test_recover_returns_a_node_to_the_load_balancers_after_kubectl_uncordon(lab, run, drain):
    lab.nodes("w1", "w2")
    drain()
    lab.kubectl("uncordon", "w1")
    assert "load balancers" in finding(run("cluster_health_check"), "leftover")["message"]
    run("upgrade_state", state="recovered")
    assert (lab.leftovers(), EXCLUDED in lab.node("w1")["metadata"]["labels"]) == ([], False)
