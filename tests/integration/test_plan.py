"""The plan, live and from a snapshot."""

import re
import subprocess
from functools import partial
from pathlib import Path

import pytest
import yaml

from tests.lab import manifests as m
from tests.lab.cluster import Lab
from tests.lab.control_plane import SERVICE_NETWORK
from tests.support import ROOT, codes, finding, run_module


@pytest.fixture
def plan(run):
    return partial(run, "upgrade_plan")


def test_waves_come_from_the_workloads(lab, plan, proxy):
    lab.nodes(m.control_plane_node("z-cp1"), m.control_plane_node("z-cp2"), *(f"w{n}" for n in range(1, 7)))
    lab.run(m.deployment("small"), on="w1")
    for app, pool in (("a", ["w2", "w3"]), ("b", ["w4", "w5"])):
        term = {"matchExpressions": [{"key": m.HOSTNAME, "operator": "In", "values": pool}]}
        affinity = {
            **m.apart(app),
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}},
        }
        lab.run(m.deployment(app, 2, affinity=affinity), m.budget(app, minAvailable=1))
    result = plan(
        kube_version="1.34.3", max_parallel="3", kubeconfig=proxy.kubeconfig, inventory_names={"w1": "host-1"}
    )
    assert result["waves"] == [["z-cp1"], ["z-cp2"], ["w1"], ["w2", "w4", "w6"], ["w3", "w5"]]
    assert (result["serial"], result["host_order"][:2], result["failed"]) == ([1, 3, 2], ["host-1", "w2"], False)
    assert "kubelet: v1.33.4 -> v1.34.3" in result["text"]
    assert result["text"].splitlines()[-1] == (
        "To apply: ansible-playbook safeupgrade.k8s.rolling_upgrade -i INVENTORY -e kube_version=v1.34.3 "
        "-e safeupgrade_max_parallel=3 -e safeupgrade_tasks=FILE -e safeupgrade_apply=true"
    )
    assert {request.method for request in proxy.requests} == {"GET"}


def test_a_node_is_skipped_only_when_what_is_wanted_is_met(lab, plan):
    lab.nodes("w1", m.node("w2", version="v1.34.3"))
    assert plan()["waves"] == [["w1"], ["w2"]]
    assert plan(kube_version="v1.34.3")["waves"] == [["w1"]]
    assert plan(kube_version="v1.34.3", each_alone=True)["waves"] == [["w1"], ["w2"]]
    assert plan(kubelet_config={"runtimeRequestTimeout": "120s", "maxPods": "110"})["waves"] == []
    lab.kubelets.settings["w1"]["runtimeRequestTimeout"] = "10m0s"
    result = plan(kubelet_config={"runtimeRequestTimeout": "10m"})
    assert result["waves"] == [["w2"]]
    assert "runtimeRequestTimeout: 2m0s -> 10m0s" in result["text"]


def test_it_tells_what_is_down_and_lost_and_its_allow_block_can_be_pasted(lab, plan):
    lab.nodes("w1", "w2")
    lab.run(
        m.stateful_set("db"), m.pod("bare"), m.deployment("cache", 2, empty_dirs={"/data": ""}), *m.istiod(), on="w1"
    )
    result = plan()
    assert [outage["workload"] for outage in result["outages"]] == ["StatefulSet default/db"]
    assert {loss["code"] for loss in result["losses"]} == {"emptydir_data", "unmanaged_pod"}
    assert "handed over, no gap" in result["text"]
    block = re.search(r"^  safeupgrade_allow:\n(?:    - .*\n)+", result["text"], re.M)[0]
    assert yaml.safe_load(block)["safeupgrade_allow"] == result["allow"]
    assert (result["failed"], codes(plan(allow=result["allow"]))) == (True, ["brief_outage"])


def test_versions_and_networks(lab, plan):
    minor = int(lab.api.request("GET", "/version")["minor"].rstrip("+"))
    live = f"v1.{minor}.2"
    lab.nodes(m.control_plane_node("cp", version=live), m.node("w1", version=live))
    manager = m.container(command=["kube-controller-manager", "--cluster-cidr=10.233.64.0/18"])
    lab.run(m.static_pod("kube-controller-manager", "cp", containers=[manager]))
    assert codes(plan(kube_version=f"1.{minor + 1}.0", pod_cidr="10.233.64.0/18", service_cidr=SERVICE_NETWORK)) == []
    assert codes(plan(kube_version=f"1.{minor + 2}.0")) == ["version_skipped"]
    assert codes(plan(kube_version=f"1.{minor}.1")) == ["version_downgrade"]
    assert codes(plan(kube_version=f"1.{minor + 1}.0", node="w1")) == ["version_skew"]
    assert "10.233.64.0/18 -> 10.244.0.0/16" in finding(plan(pod_cidr="10.244.0.0/16"), "cidr_changed")["message"]
    assert codes(plan(service_cidr="10.96.0.0/12")) == ["cidr_changed"]
    assert "cp's address" in finding(plan(pod_cidr="192.0.0.0/16"), "cidr_overlap")["message"]
    assert codes(plan(pod_cidr="10.233.64.0/18", reserved_networks=["10.0.0.0/8"])) == ["cidr_overlap"]


def test_an_api_in_use_that_the_target_removes():
    with Lab("1.31") as lab:
        lab.nodes(m.control_plane_node("cp", version="v1.31.4"))
        plan = partial(run_module, "upgrade_plan", kubeconfig=lab.kubeconfig)
        assert codes(plan(kube_version="1.32.3")) == []
        lab.api.request("GET", "/apis/flowcontrol.apiserver.k8s.io/v1beta3/flowschemas")
        assert "flowschemas.v1beta3" in finding(plan(kube_version="1.32.3"), "api_removed")["message"]
        assert codes(plan(kube_version="1.31.5")) == []


def test_reports_keep_cluster_text_as_text(lab, plan, tmp_path):
    lab.nodes("w1", "w2")
    lab.run(m.deployment("web", empty_dirs={"/<script>alert(1)</script>[x](y)": ""}), on="w1")
    page, markdown = (
        Path(plan(report=str(tmp_path / name))["report"]).read_text() for name in ("plan.html", "plan.md")
    )
    assert "&lt;script&gt;alert(1)" in page
    assert not re.search(r"<script|src=|href=|url\(", page)
    assert page.count('<td class="out">') == 2
    assert r"/\<script\>alert(1)\</script\>\[x\](y)" in markdown
    assert "must end in .md, .html or .json" in plan(report="plan.pdf")["msg"]


def without_the_source(result):
    """A snapshot holds neither the API server's certificate nor etcd's size."""
    text = re.sub(r"The cluster is .*|Readiness\n(  .*\n)+", "", result.get("text", ""))
    return {**result, "cluster": None, "text": text, "readiness": None, "readiness_text": None}


@pytest.mark.parametrize("form", ["json", "yaml"])
def test_the_documented_snapshot_gives_what_the_live_cluster_gives(lab, run, tmp_path, form):
    lab.nodes(m.control_plane_node("cp"), "w1", "w2", "w3")
    lab.run(
        *m.istiod(), *m.volume("data"), m.stateful_set("db", claim="data"), m.pod("bare"), m.daemon_set("cni"), on="w1"
    )
    command = re.search(r"^kubectl get (?:.*\\\n)*.*", (ROOT / "docs/snapshots.md").read_text(), re.M)[0]
    environment = {"PATH": str(lab.programs), "KUBECONFIG": lab.kubeconfig}
    subprocess.run(command.replace("-o json", f"-o {form}"), shell=True, check=True, cwd=tmp_path, env=environment)
    for module in ("pdb_guard", "node_capacity_check", "upgrade_plan", "cluster_health_check"):
        params = {} if module in ("upgrade_plan", "cluster_health_check") else {"node": "w1"}
        offline = run_module(module, snapshot=str(tmp_path / "cluster.json"), **params)
        assert without_the_source(offline) == without_the_source(run(module, **params)), module
    assert codes(run_module("node_health_check", snapshot=str(tmp_path / "cluster.json"), node="w1")) == []


def test_the_plan_playbook_and_diff_mode_print_it(lab, each_ansible):
    lab.nodes("w1", "w2")
    run = each_ansible.playbook("safeupgrade.k8s.plan", kube_version="1.34.3", safeupgrade_report="plan.md")
    assert (run.code, run.output.count("\nWill change\n  w1, w2\n    kubelet: v1.33.4 -> v1.34.3\n")) == (0, 1), (
        run.output
    )
    assert (each_ansible.directory / "plan.md").exists()
    play = each_ansible.write(
        "play.yml", [{"hosts": "localhost", "gather_facts": False, "tasks": [{"safeupgrade.k8s.upgrade_plan": {}}]}]
    )
    assert each_ansible.playbook(play, "--diff").output.count("\nWill move\n") == 1
    assert each_ansible.module("upgrade_plan", "--diff").output.count("\nWill move\n") == 1


def test_the_least_rights_are_enough(lab, run, drain, grant):
    lab.nodes("w1", "w2")
    lab.run(
        *m.istiod(),
        *m.volume("data"),
        m.stateful_set("db", claim="data"),
        m.budget("db", minAvailable=1),
        m.pod("bare"),
        on="w1",
    )
    reader = grant("read-only")
    for module in ("pdb_guard", "node_capacity_check", "node_health_check", "cluster_health_check", "upgrade_state"):
        assert not {"error", "not_checked"} & set(codes(run(module, node="w1", kubeconfig=reader))), module
    wanted = {"kube_version": "1.34.3", "service_cidr": SERVICE_NETWORK}
    limited, full = run("upgrade_plan", kubeconfig=reader, **wanted), run("upgrade_plan", **wanted)
    unread = [item for item in limited["findings"] if item not in full["findings"]]
    assert {(item["name"], item["code"], item["severity"]) for item in unread} == {
        ("kubelets", "not_checked", "info"),  # that takes nodes/proxy
        ("Helm releases", "not_checked", "info"),  # ... and this takes Secrets
    }
    limited["findings"] = [item for item in limited["findings"] if item not in unread]
    assert without_the_source(limited) == without_the_source(full)
    drainer = partial(drain, kubeconfig=grant("drain"), force=True, allow=[{"finding": "budget_blocks"}])
    lab.kubelets.failing["istiod"] = "ImagePullBackOff"
    assert codes(drainer(timeout="2s"), "blocker") == ["handover_failed"]
    lab.kubelets.failing.clear()
    lab.settle()
    assert sorted(pod["outcome"] for pod in drainer()["pods"]) == ["deleted", "evicted", "handed_over"]
    assert drainer(state="uncordoned")["changed"]
    assert lab.leftovers() == []
