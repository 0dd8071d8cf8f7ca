"""What a release stored is resumed, and its RBAC manifests still suffice for the plan and for safe_drain.

Each state.json is what that release wrote on the lab, with only the host's name changed.
"""

import json
import re
import time
from pathlib import Path

import pytest

from tests.lab import manifests as m
from tests.lab.client import wait_for
from tests.rolls import NOTE, Rolls
from tests.support import codes

FIRST, SECOND, THIRD = (Path(__file__).parent / f"release_0_{minor}_0" for minor in (1, 2, 3))
STATES = {release: json.loads((release / "state.json").read_text()) for release in (FIRST, SECOND, THIRD)}
each_release = pytest.mark.parametrize("release", STATES, ids=lambda release: release.name)


def restore(lab, nodes):
    """Under the release's own name, since the server records who set each field."""
    for name, node in nodes.items():
        # As if they had been written just now.
        annotations = {k: re.sub(r'"at":\d+', f'"at":{int(time.time())}', v) for k, v in node["annotations"].items()}
        if heartbeat := annotations.get("safeupgrade.k8s/heartbeat"):
            annotations["safeupgrade.k8s/heartbeat"] = json.dumps(json.loads(heartbeat) | {"at": 1})
        patch = {"metadata": {"annotations": annotations}, "spec": node["spec"]}
        lab.api.patch("Node", f"{name}?fieldManager=safeupgrade.k8s", patch)


@pytest.mark.parametrize("release", [FIRST, SECOND], ids=lambda release: release.name)
@pytest.mark.parametrize(("state", "home"), [("drained", []), ("uncordoned", ["w1"])])
def test_a_killed_handover_is_finished_or_undone(lab, drain, release, state, home):
    stored = STATES[release]
    lab.nodes("w1", "w2", "w3")
    lab.run(m.deployment("lone"), on="w1")
    [pod], owner = lab.pods("lone"), lab.api.get("Deployment", "lone")["metadata"]["uid"]
    observer = lab.observe()
    if state == "uncordoned":
        lab.kubelets.failing["lone"] = "ImagePullBackOff"
    restore(lab, stored["killed_handover"]["nodes"])
    [(key, text)] = stored["killed_handover"]["pod"].items()
    mark = json.loads(text) | {"deployment_uid": owner, "hash": pod["metadata"]["labels"]["pod-template-hash"]}
    released = {
        "labels": {"pod-template-hash": None},
        "annotations": {key: json.dumps(mark)},
        "ownerReferences": [{"apiVersion": "apps/v1", "kind": "Deployment", "name": "lone", "uid": owner}],
    }
    lab.api.patch("Pod", pod["metadata"]["name"], {"metadata": released}, strategic=True)
    wait_for(lambda: len(lab.pods("lone")) == 2)
    assert not drain(state=state)["failed"]
    drain(state="uncordoned")
    wait_for(lambda: len(lab.pods("lone")) == 1)
    assert [pod["spec"]["nodeName"] for pod in lab.pods("lone", on="w1")] == home
    assert (observer.lowest["lone"], lab.leftovers()) == (1, [])


def test_a_stopped_roll_is_planned_under_the_releases_rights_and_resumed_under_todays(lab, ansible, grant):
    lab.nodes(m.control_plane_node("cp"), "w1", "w2", "w3")
    lab.run(m.deployment("web", 2), *m.istiod(), on="w3")
    restore(lab, STATES[FIRST]["stopped_roll"]["nodes"])
    rolls = Rolls(ansible, ("cp", "w1", "w2", "w3"))
    rolls.work(NOTE)
    reader = grant("read-only", directory=FIRST / "rbac")
    lapsed = rolls.run(safeupgrade_kubeconfig=reader, safeupgrade_apply=False, safeupgrade_resume_within=0)
    assert (lapsed.code, "Upgrade plan: 4 nodes" in lapsed.output) == (0, True), lapsed.output
    run = rolls.run(safeupgrade_kubeconfig=grant("drain"))
    assert run.code == 0, run.output
    assert (rolls.worked, lab.cordoned(), lab.leftovers()) == (["w1", "w3"], [], [])


@pytest.mark.parametrize("name", ["paused_roll", "stopped_roll"])
def test_a_roll_is_resumed_with_its_marks_and_its_record(lab, ansible, grant, name):
    stored, hosts = STATES[SECOND][name], ("cp", "w1", "w2", "w3")
    lab.nodes(m.control_plane_node("cp"), *hosts[1:])
    restore(lab, stored["nodes"])
    for file, content in (*STATES[SECOND]["work"].items(), ("record.json", stored["record"])):
        ansible.write(file, content)
    ansible.environment["ANSIBLE_ROLES_PATH"] = str(ansible.directory / "roles")
    rolls = Rolls(ansible, hosts)
    rolls.variables |= {"safeupgrade_tasks": "work.yml", "safeupgrade_record": "record.json"}
    run = rolls.run(safeupgrade_kubeconfig=grant("read-only", "drain"), safeupgrade_record_formats=["html"])
    assert (run.code, rolls.worked, lab.leftovers()) == (0, ["w2", "w3"], []), run.output
    first, second = json.loads((ansible.directory / "record.json").read_text())["runs"]
    assert ([first], second.keys() >= first.keys()) == (stored["record"]["runs"], True)
    assert "4 of 4 nodes done in 2 runs" in (ansible.directory / "record.html").read_text()


@each_release
def test_the_plan_and_a_drain_work_under_the_releases_rights(lab, run, drain, grant, release):
    lab.nodes("w1", "w2")
    lab.run(m.deployment("lone"), m.service("lone"), on="w1")
    plan = run("upgrade_plan", kubeconfig=grant("read-only", directory=release / "rbac"))
    assert not plan["failed"], plan["msg"]
    assert sorted(plan["waves"]) == [["w1"], ["w2"]]
    kubeconfig = grant("drain", directory=release / "rbac")
    drained = drain(kubeconfig=kubeconfig)
    assert not drained["failed"], drained["msg"]
    assert lab.pods(on="w1") == []
    assert not drain(kubeconfig=kubeconfig, state="uncordoned")["failed"]
    assert lab.leftovers() == []


@each_release
def test_a_baseline_still_tells_old_problems_from_new(lab, run, release):
    stored = STATES[release]
    lab.nodes("w1", "w2")
    crashing = {"fails": "CrashLoopBackOff"}
    lab.run(
        m.deployment("broken", lab=crashing), m.budget("broken", minAvailable=1), m.daemon_set("agent", lab=crashing)
    )
    lab.run(m.deployment("huge", cpu="64"))
    lab.kubelets.die("w2")
    result = run("cluster_health_check", baseline=stored["baseline"])
    old = ["budget_degraded", "daemonset_not_ready", "node_not_ready", "pod_pending", "workload_degraded"]
    assert (codes(result, "warning"), codes(result, "blocker")) == (old, [])
    lab.run(m.deployment("newly", lab=crashing))
    assert codes(run("cluster_health_check", baseline=stored["baseline"]), "blocker") == ["workload_degraded"]
