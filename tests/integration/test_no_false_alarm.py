"""Clusters that look troublesome and drain well."""

from concurrent.futures import ThreadPoolExecutor

from tests.lab import manifests as m
from tests.lab.client import wait_for
from tests.support import codes, finding


def verdicts(run):
    return [budget["verdict"] for budget in run("pdb_guard", node="w1")["budgets"]]


def test_a_budget_that_opens_step_by_step(lab, run, drain):
    lab.nodes("w1", "w2")
    lab.run(m.deployment("web", 4, lab={"start": 0.2}), m.budget("web", maxUnavailable=1), on="w1")
    assert verdicts(run) == ["in_steps"]
    observer = lab.observe()
    result = drain()
    assert (result["failed"], codes(result)) == (False, [])
    assert (observer.lowest["web"], lab.ready("web"), lab.pods(on="w1")) == (3, 4, [])


def test_three_one_a_node_replicas_on_three_nodes(lab, drain):
    lab.nodes("w1", "w2", "w3")
    lab.run(m.deployment("anti", 3, affinity=m.apart("anti")), m.budget("anti", maxUnavailable=1))
    lab.run(m.deployment("spread", 3, topologySpreadConstraints=m.spread("spread")))
    result = drain()
    assert (result["failed"], codes(result)) == (False, ["pod_waits_for_node"])
    assert (lab.ready("anti"), lab.ready("spread")) == (2, 2)
    drain(state="uncordoned")
    wait_for(lambda: (lab.ready("anti"), lab.ready("spread")) == (3, 3))


def test_a_member_with_a_local_volume_waits_for_its_node(lab, drain):
    lab.nodes("w1", "w2")
    volumes = [item for n in (0, 1) for item in m.volume(f"data-db-{n}", within=(m.HOSTNAME, f"w{n + 1}"))]
    claim = {"metadata": {"name": "data"}, "spec": volumes[1]["spec"] | {"volumeName": ""}}
    lab.run(*volumes, m.stateful_set("db", 2, own={"volumeClaimTemplates": [claim]}), m.budget("db", maxUnavailable=1))
    result = drain()
    assert not result["failed"], result["msg"]
    assert "no other node reaches its volume" in finding(result, "pod_waits_for_node")["message"]


def held_by_an_operator(lab):
    lab.nodes("w1", "w2")
    owner = lab.api.create(m.make("ConfigMap", "operator"))["metadata"]
    budget = m.budget("db", maxUnavailable=0)
    reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": "operator", "uid": owner["uid"], "controller": True}
    budget["metadata"]["ownerReferences"] = [reference]
    lab.run(m.stateful_set("db", 2), budget, on="w1")


def test_a_budget_that_an_operator_lifts_after_the_cordon(lab, run, drain):
    held_by_an_operator(lab)
    assert verdicts(run) == ["waits"]
    with ThreadPoolExecutor() as pool:
        running = pool.submit(drain)
        wait_for(lambda: lab.is_cordoned("w1"))
        lab.api.patch("PodDisruptionBudget", "db", {"spec": {"maxUnavailable": 1}})
    assert (running.result()["failed"], codes(running.result())) == (False, ["budget_waits"])
    assert lab.pods(on="w1") == []


def test_an_operator_that_never_acts_holds_up_nobody_else_and_the_drain_is_undone(lab, drain):
    held_by_an_operator(lab)
    lab.run(m.deployment("web", 2), m.deployment("dns", 2, priorityClassName="system-cluster-critical"), on="w1")
    result = drain(timeout="8s")
    assert codes(result, "blocker") == ["budget_blocks"]
    assert {pod["metadata"]["labels"]["app"] for pod in lab.pods(on="w1")} == {"db"}
    assert not lab.is_cordoned("w1")
    assert any("waiting for pod default/db-1: The disruption budget db needs" in line for line in result["said"])
    allowed = drain(timeout="10s", allow=[finding(result, "budget_blocks")["rule"]])
    assert not allowed["failed"], allowed["msg"]


def test_a_zero_budget_whose_pods_are_elsewhere(lab, run, drain):
    lab.nodes("w1", "w2")
    lab.run(m.stateful_set("db"), m.budget("db", maxUnavailable=0), on="w2")
    assert verdicts(run) == []
    assert drain()["findings"] == []


def test_pods_that_need_no_care(lab, drain):
    lab.nodes("w1", "w2")
    lab.run(
        m.deployment("crashing", lab={"fails": "CrashLoopBackOff"}),
        m.deployment("csi", 2, empty_dirs={"/var/lib/csi/sockets/pluginproxy/": "", "/csi": ""}),
        m.deployment("pending", lab={"fails": "ImagePullBackOff"}, empty_dirs={"/data": ""}),
        m.budget("pending", minAvailable=1),
        m.pod("finished", restartPolicy="Never", lab={"runs-for": 0}, empty_dirs={"/data": ""}),
        m.static_pod("nginx-proxy", "w1"),
        m.daemon_set("agent", empty_dirs={"/data": ""}),
        on="w1",
    )
    wait_for(lambda: lab.pods("finished")[0]["status"]["phase"] == "Succeeded")
    result = drain()
    assert (result["failed"], result["findings"]) == (False, [])
    assert sorted(pod["metadata"]["labels"]["app"] for pod in lab.pods(on="w1")) == ["agent", "nginx-proxy-w1"]


def test_check_mode_diff_and_a_second_run(lab, drain):
    lab.nodes("w1", "w2")
    lab.run(m.deployment("web", 2), on="w1")
    preview = drain(check_mode=True, diff_mode=True)
    assert preview["changed"]
    assert preview["diff"]["before"].startswith("w1: schedulable\n  default/web-")
    assert preview["diff"]["after"] == "w1: cordoned\n"
    assert not lab.is_cordoned("w1")
    for state in ("cordoned", "drained", "uncordoned"):
        assert [drain(state=state)["changed"] for _ in range(2)] == [True, False]
        assert lab.is_cordoned("w1") == (state != "uncordoned")
    assert lab.leftovers() == []
    ours = [event for event in lab.events("Node") if event["source"].get("component") == "safeupgrade.k8s"]
    assert {event["reason"] for event in ours} == {"DrainStarted", "Drained"}


def test_another_scheduler_is_a_warning_that_says_so(lab, run):
    lab.nodes("w1", "w2")
    lab.run(m.deployment("batch", schedulerName="volcano"))
    name = lab.pods("batch")[0]["metadata"]["name"]
    binding = m.make("Binding", name, target={"kind": "Node", "name": "w1"})
    lab.api.request("POST", f"/api/v1/namespaces/default/pods/{name}/binding", binding)
    lab.settle()
    result = run("node_capacity_check", node="w1")
    assert not result["failed"]
    assert "volcano" in finding(result, "placement_unknown")["message"]
