"""Pods leave their Services, and nodes their load balancers, before they stop."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.lab import manifests as m
from tests.lab.client import Informer, wait_for
from tests.lab.proxy import THROTTLE
from tests.support import codes, finding

from .test_faults import drain_process, kill_after

EXCLUDED = "node.kubernetes.io/exclude-from-external-load-balancers"


@pytest.fixture
def web(lab):
    lab.nodes("w1", "w2", "w3")
    lab.run(m.deployment("web", 3), m.service("web"), m.budget("web", minAvailable=3), on="w1")


def withdrawn(lab):
    return lab.api.list("Pod", labelSelector="!app", fieldSelector="spec.nodeName=w1")


def endpoints(item):
    return {endpoint["targetRef"]["name"] for endpoint in item["endpoints"] or () if endpoint["conditions"]["ready"]}


class Stops:
    """Notes when each pod on w1 loses the label of its Service, and when it is told to stop."""

    def __init__(self, lab):
        self._withdrawn_at, self._stopped_at = {}, {}
        self._informer = Informer(lab.api, "Pod", self._note)

    def _note(self, _, pod):
        meta = pod["metadata"]
        if pod["spec"].get("nodeName") == "w1" and "app" not in meta.get("labels", {}):
            self._withdrawn_at.setdefault(meta["name"], time.monotonic())
        if pod["spec"].get("nodeName") == "w1" and meta.get("deletionTimestamp"):
            self._stopped_at.setdefault(meta["name"], time.monotonic())

    def seconds_out_of_service(self):
        """Ends the watch, and returns how long each pod that stopped had been withdrawn."""
        self._informer.stop()
        return [at - self._withdrawn_at.get(name, at) for name, at in self._stopped_at.items()]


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


def zones_of(lab, app):
    return sorted(lab.node(pod["spec"]["nodeName"])["metadata"]["labels"][m.ZONE] for pod in lab.pods(app))


def test_a_drain_keeps_a_pod_in_each_zone(lab, drain):
    # The drained node's neighbour is the smallest, so the scheduler takes it only for the sake of the spread.
    sizes = {"w1": ("a", "16"), "w2": ("a", "1"), "w3": ("b", "16"), "w4": ("c", "16")}
    lab.nodes(*(m.node(name, cpu=cpu, labels={m.ZONE: zone}) for name, (zone, cpu) in sizes.items()))
    lab.cordon("w2")
    apps = {"hard": "DoNotSchedule", "guarded": "DoNotSchedule", "soft": "ScheduleAnyway"}
    for app, rule in apps.items():
        spread = m.spread(app, m.ZONE, whenUnsatisfiable=rule)
        lab.create(m.deployment(app, 3, cpu="100m", topologySpreadConstraints=spread), m.service(app))
    lab.run(m.budget("guarded", maxUnavailable=1))
    lab.cordon("w2", value=None)
    assert [zones_of(lab, app) for app in apps] == [["a", "b", "c"]] * 3
    result = drain()
    assert not result["failed"], result["msg"]
    assert [zones_of(lab, app) for app in apps] == [["a", "b", "c"]] * 3
    assert {pod["outcome"] for pod in result["pods"]} == {"evicted"}
    assert all(pod["withdrawn_at"] for pod in result["pods"])


@pytest.mark.parametrize("limit", ["strategy", "budget"])
def test_pods_are_withdrawn_first_at_their_workloads_pace_where_a_surge_is_slower(lab, drain, limit):
    lab.nodes("w1", "w2")
    rolling = {"maxSurge": 1, "maxUnavailable": "50%" if limit == "strategy" else 1}
    budgets = [m.budget("web", maxUnavailable="50%")] * (limit == "budget")
    web = m.deployment("web", 8, own={"strategy": {"rollingUpdate": rolling}}, lab={"start": 1})
    lab.run(web, m.service("web"), *budgets, on="w1")
    observer, stops = lab.observe(), Stops(lab)
    result = drain(traffic_delay="1s")
    assert not result["failed"], result["msg"]
    assert observer.lowest["web"] == 4
    assert len(stops.seconds_out_of_service()) == 8
    assert min(stops.seconds_out_of_service()) > 0.7


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_pod_that_is_withdrawn_first_may_wait_for_its_node(lab, drain, proxy, is_killed):
    lab.nodes(*(m.node(name, labels={m.ZONE: zone}) for name, zone in zip(("w1", "w2", "w3"), "abc", strict=True)))
    lab.run(m.deployment("web", 3, topologySpreadConstraints=m.spread("web", m.ZONE)), m.service("web"))
    observer = lab.observe()
    if is_killed:
        kill_after("withdrawal", proxy)
    result = drain()
    assert not result["failed"], result["msg"]
    drain(state="uncordoned")
    assert_whole(lab)
    assert zones_of(lab, "web") == ["a", "b", "c"]
    assert observer.lowest["web"] == 2


def test_a_leaders_own_service_does_not_hold_the_drain_up(lab, drain):
    lab.nodes("w1", "w2")
    leader = m.service("web", role="leader")
    leader["metadata"]["name"] = "leader"
    lab.run(m.deployment("web", 2), m.service("web"), leader, on="w1")
    name = lab.pods("web")[-1]["metadata"]["name"]
    lab.api.patch("Pod", name, {"metadata": {"labels": {"role": "leader"}}})
    result = drain(timeout="20s")
    assert not result["failed"], result["msg"]
    assert [pod["name"] for pod in result["pods"] if not pod["withdrawn_at"]] == [name]
    assert "Service leader" in finding(result, "requests_at_risk")["message"]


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


def test_the_undo_after_a_signal_withdraws_a_pod_before_it_evicts_it(lab, web, proxy):
    stops, dry_runs = Stops(lab), []
    with drain_process(proxy, traffic_delay="1s") as process:

        def signal_before_the_second_withdrawal(request):
            if request.path.endswith("/eviction") and "dryRun" in request.body:
                dry_runs.append(request)
                if len(dry_runs) == 2:
                    process.terminate()
                    return THROTTLE
            return None

        proxy.before = signal_before_the_second_withdrawal
        process.wait(60)
    wait_for(lambda: len(lab.pods(on="w1")) == 1)
    assert_whole(lab)
    assert len(stops.seconds_out_of_service()) == 2
    assert min(stops.seconds_out_of_service()) > 0.7


@pytest.mark.parametrize(("failure", "state", "home"), [("", "drained", "w2"), ("ErrImagePull", "uncordoned", "w1")])
def test_a_withdrawal_that_release_0_3_0_left_is_finished_or_undone(lab, drain, failure, state, home):
    lab.nodes("w1", "w2")
    lab.run(m.deployment("web"), m.service("web"), on="w1")
    drain(state="cordoned")
    lab.kubelets.failing["web"] = failure
    meta, uid = lab.pods("web")[0]["metadata"], lab.api.get("Deployment", "web")["metadata"]["uid"]
    mark = {"deployment": "web", "deployment_uid": uid, "evict_after": 1798585434, "generation": 1, "ready": 1}
    mark |= {"hash": meta["labels"]["pod-template-hash"], "template_digest": "37fcc080e96d", "version": 1}
    patch = {
        "labels": {"app": None, "pod-template-hash": None},
        "annotations": {"safeupgrade.k8s/released": json.dumps(mark | {"withdrawn": {"app": "web"}})},
        "ownerReferences": [{"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": uid}],
    }
    lab.api.patch("Pod", meta["name"], {"metadata": patch})
    wait_for(lambda: [pod for pod in lab.pods("web") if "containerStatuses" in pod["status"]])
    result = drain(state=state)
    assert not result["failed"], result["msg"]
    wait_for(lambda: [pod["spec"]["nodeName"] for pod in lab.api.list("Pod")] == [home])
    assert lab.ready("web") == 1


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
