"""After each fault, no workload has lost its last Ready pod, and nothing is left that cannot be finished or undone."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.lab import manifests as m
from tests.lab.client import wait_for
from tests.lab.proxy import EXPIRE, LOSE_REPLY, THROTTLE
from tests.support import ROOT, codes, finding

WRITES = {
    "lock": lambda request: request.method == "POST" and request.path.endswith("/leases"),
    "cordon": lambda request: '"unschedulable": true' in request.body,
    "soft taint": lambda request: "PreferNoSchedule" in request.body,
    "release": lambda request: '"pod-template-hash": null' in request.body,
    "end of hand-over": lambda request: "/pods/lone-" in request.path and request.path.endswith("/eviction"),
    "eviction": lambda request: request.path.endswith("/pods/db-1/eviction"),
    "end": lambda request: "drained" in request.body and request.method == "PATCH",
}


WITHDRAWAL = {"withdrawal": lambda request: '"app": null' in request.body}


@pytest.fixture
def observer(lab):
    lab.nodes("w1", "w2", "w3")
    slow = {"start": 0.4}
    lab.run(m.deployment("lone", lab=slow), m.stateful_set("db", 2, lab=slow), m.budget("db", minAvailable=1), on="w1")
    return lab.observe()


def assert_whole(lab, observer):
    wait_for(lambda: [(lab.ready(app), len(lab.pods(app))) for app in ("lone", "db")] == [(1, 1), (2, 2)])
    assert observer.lowest["lone"] == 1
    assert observer.lowest["db"] >= 1
    assert (lab.leftovers(), lab.is_cordoned("w1")) == ([], False)


def assert_drained(lab, observer, drain, result):
    assert not result["failed"], result["msg"]
    assert (lab.pods(on="w1"), lab.ready("lone"), lab.ready("db")) == ([], 1, 2)
    drain(state="uncordoned")
    assert_whole(lab, observer)


def drain_process(proxy, **options):
    script = (
        "import json, sys; from tests.support import run_module; run_module('safe_drain', **json.loads(sys.argv[1]))"
    )
    params = json.dumps({"node": "w1", "kubeconfig": proxy.kubeconfig, **options})
    return subprocess.Popen([sys.executable, "-c", script, params], env={"PYTHONPATH": f"{ROOT}:{ROOT}/.dev"})


def kill_after(write, proxy):
    """Runs a drain in a process of its own, and kills that as soon as the server has taken the write."""
    with drain_process(proxy, avoid_nodes=["w3"]) as process:
        proxy.after = lambda request: (WRITES | WITHDRAWAL)[write](request) and process.kill()
        assert process.wait(60) == -9


@pytest.mark.parametrize("write", WRITES)
def test_a_rerun_finishes_a_killed_drain(lab, observer, drain, proxy, write):
    kill_after(write, proxy)
    assert_drained(lab, observer, drain, drain())


@pytest.mark.parametrize("write", WRITES)
def test_uncordoning_undoes_a_killed_drain(lab, observer, drain, proxy, write):
    kill_after(write, proxy)
    assert not drain(state="uncordoned")["failed"]
    assert_whole(lab, observer)


def test_every_module_reports_a_killed_handover_and_its_kubectl_line_mends_it(lab, observer, run, proxy):
    lab.kubelets.failing["lone"] = "ImagePullBackOff"
    kill_after("release", proxy)
    for module in (
        "pdb_guard",
        "node_capacity_check",
        "node_health_check",
        "cluster_health_check",
        "upgrade_plan",
        "safe_drain",
    ):
        result = run(module, node="w1", check_mode=True)
        assert "handover_unfinished" in codes(result), module
        assert "unmanaged_pod" not in codes(result), module
    line = finding(result, "handover_unfinished")["fix"].partition("or: ")[2]
    subprocess.run(
        line, shell=True, check=True, env={"PATH": str(lab.programs), "KUBECONFIG": lab.kubeconfig}, cwd=lab.directory
    )
    wait_for(lambda: [pod["spec"]["nodeName"] for pod in lab.pods("lone")] == ["w1"])


def test_the_recover_playbook_lists_then_undoes(lab, observer, proxy, oldest_ansible):
    lab.kubelets.failing["lone"] = "ImagePullBackOff"
    kill_after("release", proxy)
    left = lab.leftovers()
    listing = oldest_ansible.playbook("safeupgrade.k8s.recover").output
    for expected in ("3 leftovers", "in hand-over on w1", "Node w1: draining since", "Node w3: softly tainted"):
        assert expected in listing
    assert lab.leftovers() == left
    assert oldest_ansible.playbook("safeupgrade.k8s.recover", safeupgrade_apply=True).code == 0
    assert_whole(lab, observer)


def test_a_live_drain_is_respected(lab, observer, run, drain):
    lab.kubelets.failing["lone"] = "ImagePullBackOff"
    with ThreadPoolExecutor() as pool:
        running = pool.submit(drain, timeout="5s")
        wait_for(lambda: len(lab.pods("lone")) == 2)
        recovery = run("upgrade_state", state="recovered")
        assert (recovery["changed"], {item["live"] for item in recovery["leftovers"]}) == (False, {True})
        assert "leftover" in codes(recovery, "info")
        assert codes(drain(state="uncordoned", timeout="1s"), "blocker") == ["node_busy"]
    assert codes(running.result(), "blocker") == ["handover_failed"]


def test_the_api_server_restarts_in_mid_drain(lab, observer, drain):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(drain, timeout="3m")
        wait_for(lambda: len(lab.pods("lone")) == 2)
        lab.control_plane.stop_api_server()
        lab.control_plane.start_api_server()
    assert_drained(lab, observer, drain, running.result())


def test_watches_drop_and_then_turn_out_to_have_expired(lab, observer, drain, proxy):
    expired = set()

    def expire_once(request):
        watch = request.path.partition("watch=1")
        if watch[1] and watch[0] not in expired and any(WRITES["release"](seen) for seen in proxy.requests):
            expired.add(watch[0])
            return EXPIRE
        return None

    proxy.before, proxy.after = expire_once, lambda request: request.is_write and proxy.drop_watches()
    assert_drained(lab, observer, drain, drain(kubeconfig=proxy.kubeconfig))
    assert len(expired) >= 6


@pytest.mark.parametrize("fault", [THROTTLE, LOSE_REPLY], ids=["throttled", "reply lost"])
def test_every_write_meets_a_fault_once(lab, observer, drain, proxy, fault):
    met = set()

    def once(request):
        identity = (request.method, request.path, *(matches(request) for matches in WRITES.values()))
        if (request.is_write or request.path.startswith("/api/v1/pods?limit")) and identity not in met:
            met.add(identity)
            return fault
        return None

    proxy.before = once
    result = drain(kubeconfig=proxy.kubeconfig)
    assert_drained(lab, observer, drain, result)
    assert sorted(pod["outcome"] for pod in result["pods"]) == ["evicted", "evicted", "handed_over"]
    assert (observer.moves, len(met) >= 8) == (3, True)


def test_an_eviction_webhook_that_is_down_is_named(lab, drain):
    lab.nodes("w1", "w2")
    lab.run(m.deployment("web", 2), m.webhook("cleaner", "pods/eviction"), on="w1")
    result = drain(timeout="2s")
    assert "cleaner.lab.invalid" in finding(result, "drain_timeout")["message"]
    assert (len(lab.pods(on="w1")), lab.is_cordoned("w1")) == (2, False)


def test_a_drain_that_times_out_names_the_job_that_it_evicted_and_the_pod_that_is_slow_to_stop(lab, drain):
    lab.nodes("w1", "w2")
    lab.run(m.job("batch"), m.deployment("slow", 2, lab={"stop": 25}), on="w1")
    [job] = lab.pods("batch")
    result = drain(wait_for_jobs="0.5s", timeout="4s")
    named = finding(result, "job_interrupted")
    assert (named["namespace"], named["name"], named["node"]) == ("default", job["metadata"]["name"], "w1")
    assert "terminationGracePeriodSeconds" in finding(result, "pod_terminating")["fix"]


def test_two_drains_that_fit_alone_but_not_together(lab, drain):
    lab.nodes("w1", "w2", "w3")
    for name in ("w1", "w2"):
        lab.run(m.stateful_set(f"on-{name}", cpu="3", lab={"stop": 1}), on=name)
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda name: drain(node=name), ("w1", "w2")))
    assert sorted((result["failed"], result["changed"]) for result in results) == [(False, True), (True, False)]
    assert (lab.ready("on-w1"), lab.ready("on-w2"), lab.is_cordoned("w1") + lab.is_cordoned("w2")) == (1, 1, 1)


def test_someone_elses_cordon_stays(lab, observer, drain):
    lab.kubectl("cordon", "w1")
    assert finding(drain(), "cordon_foreign")["severity"] == "info"
    drain(state="uncordoned")
    assert (lab.pods(on="w1"), lab.is_cordoned("w1"), lab.leftovers()) == ([], True, [])


def test_our_cordon_lifted_and_set_again_by_a_person_is_theirs(lab, drain):
    lab.nodes("w1", "w2")
    drain()
    lab.kubectl("uncordon", "w1")
    lab.kubectl("cordon", "w1")
    drain(state="uncordoned")
    assert (lab.is_cordoned("w1"), lab.leftovers()) == (True, [])


def test_a_server_that_has_yet_to_load_its_roles_is_no_missing_permission(lab, run, proxy):
    lab.nodes("w1")
    refusal = (403, {"Audit-Id": "1"}, json.dumps({"message": 'forbidden: User "admin" cannot get path "/"'}).encode())
    proxy.before = lambda request: refusal if len(proxy.requests) <= 6 else None
    assert run("node_health_check", node="w1", kubeconfig=proxy.kubeconfig)["findings"] == []


def test_a_cordon_that_is_lifted_in_mid_drain_fails_it(lab, observer, drain):
    lab.kubelets.failing["lone"] = "ImagePullBackOff"
    with ThreadPoolExecutor() as pool:
        running = pool.submit(drain)
        wait_for(lambda: len(lab.pods("lone")) == 2)
        lab.kubectl("uncordon", "w1")
    assert "Someone lifted the cordon of w1" in running.result()["msg"]
    assert_whole(lab, observer)


def test_a_refused_eviction_ends_the_drain_and_an_undo_that_is_refused_says_so(lab, drain, proxy):
    lab.nodes("w1", "w2")
    lab.run(m.stateful_set("db", 2), on="w1")
    forbidden = (403, {}, json.dumps({"message": "the right was taken away"}).encode())

    def refuse_from_the_first_eviction(request):
        evicted = any(earlier.path.endswith("/eviction") for earlier in proxy.requests)
        return forbidden if evicted and request.is_write else None

    proxy.before = refuse_from_the_first_eviction
    result = drain(kubeconfig=proxy.kubeconfig)
    assert codes(result, "blocker") == ["request_refused", "undo_failed"]
    assert "the right was taken away" in finding(result, "request_refused")["message"]
    assert (lab.ready("db"), lab.is_cordoned("w1")) == (2, True)
    assert not drain(state="uncordoned")["failed"]
    assert (lab.leftovers(), lab.is_cordoned("w1")) == ([], False)
