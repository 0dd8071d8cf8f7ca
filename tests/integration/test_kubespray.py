"""Kubespray's variables, and the overlay's check. tests/kubespray runs the real playbooks."""

from tests.lab import manifests as m
from tests.support import ROOT

OVERLAY = ROOT / "playbooks/kubespray/roles"
SHAPED = ROOT / "tests/kubespray_shaped"
GROUPS = {
    "kube_control_plane": {"hosts": {"cp": {}}},
    "etcd": {"hosts": {"cp": {}}},
    "kube_node": {"hosts": {"w1": {}, "w2": {}}},
}


def both_roles(ansible, hosts, *flags, roles=("pre_upgrade", "post_upgrade"), **variables):
    inventory = ansible.write("hosts.yml", {"all": {"hosts": hosts}})
    tell = {
        "ansible.builtin.debug": {
            "msg": "{{ inventory_hostname }} needs_cordoning={{ needs_cordoning | default('?') }}"
        }
    }
    play = {
        "hosts": "all",
        "gather_facts": False,
        "roles": [f"safeupgrade.k8s.{role}" for role in roles],
        "tasks": [tell],
    }
    return ansible.playbook(ansible.write("play.yml", [play]), "-i", inventory, *flags, **variables)


def test_the_wrapper_fails_at_once_if_the_stock_roles_would_win(each_ansible):
    each_ansible.environment["ANSIBLE_ROLES_PATH"] = f"{SHAPED}/roles:{OVERLAY}"
    run = each_ansible.playbook(
        "safeupgrade.k8s.kubespray_upgrade", "-i", each_ansible.write("hosts.yml", GROUPS), kubespray_dir=str(SHAPED)
    )
    assert run.code != 0
    assert f"playbooks/kubespray/roles:{SHAPED}/roles" in run.output.partition("export ANSIBLE_ROLES_PATH=")[2], (
        run.output
    )
    assert run.output.count("PLAY [") == 1


def test_the_wrapper_does_not_report_success_for_an_inventory_that_did_not_parse(each_ansible):
    each_ansible.environment["ANSIBLE_ROLES_PATH"] = f"{OVERLAY}:{SHAPED}/roles"
    run = each_ansible.playbook("safeupgrade.k8s.kubespray_upgrade", "-i", "absent", kubespray_dir=str(SHAPED))
    assert (run.code != 0, "no host in kube_control_plane" in run.output) == (True, True), run.output


def test_per_host_drain_variables(lab, each_ansible):
    lab.nodes("w1", "w2", "w3", "w4", "spare")
    lab.run(m.deployment("chosen", 2), m.deployment("kept", 2), on="w1")
    lab.run(m.pod("undrained", "w2"))
    lab.cordon("w3", "w4")
    hosts = {
        "host-1": {"kube_override_hostname": "w1", "drain_pod_selector": "app=chosen", "drain_grace_period": 5},
        "w2": {"drain_nodes": False},
        "w3": {},
        "w4": {"upgrade_node_always_cordon": True},
    }
    run = both_roles(each_ansible, hosts, upgrade_node_pause_seconds=1, upgrade_node_post_upgrade_confirm=True)
    assert run.code == 0, run.output
    assert [len(lab.pods(app, on=node)) for app, node in (("chosen", "w1"), ("kept", "w1"), ("undrained", "w2"))] == [
        0,
        2,
        1,
    ]
    assert [name for name in ("w1", "w2", "w3", "w4") if lab.is_cordoned(name)] == ["w3"]
    for line in (
        "host-1 needs_cordoning=True",
        "w3 needs_cordoning=False",
        "w4 needs_cordoning=True",
        "Pausing for 1 second",
    ):
        assert line in run.output


def test_retries_failure_variables_and_the_fallback(lab, ansible):
    lab.nodes("w1", "w2")
    lab.run(m.deployment("web", 2), m.webhook("down", "pods/eviction"), on="w1")
    limits = {
        "roles": ["pre_upgrade"],
        "drain_timeout": "1s",
        "safeupgrade_allow": [{"finding": "webhook_unavailable"}],
    }
    lenient = {"upgrade_node_fail_if_drain_fails": False, "upgrade_node_uncordon_after_drain_failure": False}
    run = both_roles(ansible, {"w1": {}}, **limits, **lenient, drain_retries=1, drain_retry_delay_seconds=0)
    assert (run.code, run.output.count("\nCould not drain w1"), lab.is_cordoned("w1")) == (0, 2, True), run.output
    run = both_roles(ansible, {"w1": {}}, **limits, drain_fallback_enabled=True, drain_fallback_timeout="60s")
    assert (run.code, lab.pods(on="w1")) == (0, []), run.output


def test_the_cilium_wait_holds_the_uncordon_and_hooks_run_before_it(lab, ansible):
    lab.nodes("w1", "w2")
    lab.kubelets.failing["cilium"] = "CrashLoopBackOff"
    lab.run(m.daemon_set("cilium", labels={"k8s-app": "cilium"}))
    probe = f"{lab.programs}/kubectl get node w1 --cache-dir={lab.directory}/cache > {ansible.directory}/seen"
    hook = ansible.write("hook.yml", [{"ansible.builtin.shell": probe, "delegate_to": "localhost"}])
    variables = {
        "kube_network_plugin": "cilium",
        "upgrade_post_cilium_wait_timeout": "1s",
        "post_upgrade_hooks": [str(hook)],
    }
    run = both_roles(ansible, {"w1": {}}, **variables)
    assert ("needs a Ready pod with k8s-app=cilium" in run.output, lab.is_cordoned("w1")) == (True, True), run.output
    lab.kubelets.set_status(lab.pods("cilium", on="w1")[0], "Running")
    assert both_roles(ansible, {"w1": {}}, roles=["post_upgrade"], **variables).code == 0
    assert "SchedulingDisabled" in (ansible.directory / "seen").read_text()
    assert not lab.is_cordoned("w1")


def test_an_api_error_is_never_taken_for_no_drain_needed(lab, ansible):
    expired = str(lab.control_plane.kubeconfig(name="expired", token="expired"))
    run = both_roles(ansible, {"w1": {}}, safeupgrade_kubeconfig=expired, upgrade_node_fail_if_drain_fails=False)
    assert (run.code != 0, "401 Unauthorized" in run.output, "needs_cordoning" in run.output) == (True, True, False)
