"""Removing a node, with our playbook and with kubespray's."""

from tests.lab import manifests as m
from tests.rolls import NOTE, Rolls

REMOVE = "safeupgrade.k8s.remove_node"


def test_it_forecasts_then_drains_works_and_deletes(lab, oldest_ansible, grant):
    lab.nodes("w1", "w2", "w3")
    lab.run(m.deployment("web"), on="w1")
    observer, rolls = lab.observe(), Rolls(oldest_ansible, ("w1", "w2", "w3"))
    rolls.work(NOTE)
    assert "Name the hosts to remove" in rolls.run(playbook=REMOVE).output
    rolls.variables |= {"safeupgrade_hosts": "w1", "safeupgrade_kubeconfig": grant("read-only", "drain", "remove")}
    planned = rolls.run(playbook=REMOVE, safeupgrade_apply=False)
    assert "w1 can be removed, and 1 pod would move" in planned.output, planned.output
    assert (planned.code, rolls.worked, lab.cordoned()) == (0, [], [])
    for _ in range(2):
        run = rolls.run(playbook=REMOVE)
        assert run.code == 0, run.output
    assert (rolls.worked, sorted(lab.versions()), observer.lowest["web"]) == (["w1"], ["w2", "w3"], 1)


def test_a_node_is_kept_for_a_blocker_a_missing_right_or_a_failed_task(lab, ansible, grant):
    lab.nodes("w1", "w2")
    lab.run(m.deployment("pair", 2, affinity=m.apart("pair")))
    rolls = Rolls(ansible, ("w1",))
    rolls.work({"ansible.builtin.fail": {}})
    rolls.variables["safeupgrade_hosts"] = "w1"
    assert "would stay Pending for good" in rolls.run(playbook=REMOVE).output
    rolls.variables["safeupgrade_allow"] = [{"finding": "pod_unschedulable"}]
    assert (
        "Missing permission: delete nodes"
        in rolls.run(playbook=REMOVE, safeupgrade_kubeconfig=grant("read-only", "drain")).output
    )
    assert lab.cordoned() == []
    assert (rolls.run(playbook=REMOVE).code, lab.cordoned()) == (2, ["w1"])


def test_a_pattern_or_more_nodes_than_a_wave_is_refused(lab, ansible):
    hosts = ("w1", "w10", "w11", "w2")
    lab.nodes(*hosts)
    rolls = Rolls(ansible, hosts)
    assert "has a wildcard" in rolls.run(playbook=REMOVE, safeupgrade_hosts="w1*").output
    assert "safeupgrade_remove_count=2" in rolls.run(playbook=REMOVE, safeupgrade_hosts="w10,w11").output
    assert (lab.cordoned(), len(lab.versions())) == ([], 4)
    assert rolls.run(playbook=REMOVE, safeupgrade_hosts="w10,w11", safeupgrade_remove_count=2).code == 0
    assert sorted(lab.versions()) == ["w1", "w2"]


def test_kubesprays_removal_uses_our_drain(lab, ansible):
    lab.nodes(m.control_plane_node("cp"), "w1", "w2")
    lab.run(m.pod("bare", "w1"))
    rolls = Rolls(ansible, ("cp", "w1"), "kubespray_upgrade")
    rolls.variables["node"] = "w1"
    refused = rolls.run(playbook="safeupgrade.k8s.kubespray_remove_node")
    assert (refused.code, "[unmanaged_pod]" in refused.output) == (2, True), refused.output
    forced = rolls.run("-v", playbook="safeupgrade.k8s.kubespray_remove_node", allow_ungraceful_removal=True)
    assert (forced.code, "w1 is a node: True" in forced.output) == (0, True), forced.output


def test_kubesprays_removal_only_forecasts_unless_it_is_to_apply(lab, ansible):
    lab.nodes(m.control_plane_node("cp"), "w1", "w2")
    rolls = Rolls(ansible, ("cp", "w1"), "kubespray_upgrade")
    run = rolls.run("-v", playbook="safeupgrade.k8s.kubespray_remove_node", node="w1", safeupgrade_apply=False)
    assert run.code == 0, run.output
    assert "w1 can be removed" in run.output
    assert "is a node" not in run.output
    assert lab.cordoned() == []
