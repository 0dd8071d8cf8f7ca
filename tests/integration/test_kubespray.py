"""kubespray_upgrade on a checkout of kubespray's shape, and kubespray's variables. tests/kubespray has the real one."""

import re
import shutil
from pathlib import Path

import yaml

from tests.lab import manifests as m
from tests.lab.client import wait_for
from tests.rolls import NOTE, UPGRADE_NODE, Rolls, note, only_on
from tests.support import ROOT, SHAPED

OVERLAY = ROOT / "playbooks/kubespray/roles"
NAMES_CALLBACK = """
from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, "aggregate", "names"

    def v2_playbook_on_task_start(self, task, is_conditional):
        with open("names", "a") as file:
            print(task.get_name(), file=file)
"""


def kubespray_on(lab, ansible):
    lab.nodes(m.control_plane_node("cp"), "w1")
    rolls = Rolls(ansible, ("cp", "w1"), "kubespray_upgrade")
    rolls.work({"ansible.builtin.include_tasks": UPGRADE_NODE}, NOTE)
    rolls.tasks("lab_etcd", note("etcd"))
    rolls.tasks("lab_apps", note("apps"))
    return rolls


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


def test_the_plan_is_that_of_the_run_and_nothing_is_applied_against_the_users_word(lab, oldest_ansible):
    rolls = kubespray_on(lab, oldest_ansible)
    rolls.variables["resolvconf_mode"] = "host_resolvconf"
    planned, held = rolls.run(playbook="safeupgrade.k8s.plan"), rolls.run(safeupgrade_apply=False)
    assert (planned.code, held.code, rolls.worked, lab.leftovers()) == (0, 0, [], []), planned.output + held.output
    plans = [run.output.partition("Upgrade plan")[2].partition("To apply")[0] for run in (planned, held)]
    assert (plans[0] == plans[1], plans[0].startswith(" for v1.34.3: 2 nodes")) == (True, True), plans
    assert "kubespray restarts every kubelet and every API server at once" in plans[0]
    assert "hosts.yml -b safeupgrade.k8s.kubespray_upgrade\n" in planned.output
    given = rolls.run(playbook="safeupgrade.k8s.plan", kube_version="1.34")
    assert "kubespray_upgrade -e kube_version=1.34.PATCH\n" in given.output


def test_the_console_has_failures_in_full_and_other_callbacks_get_every_event(lab, each_ansible):
    rolls = kubespray_on(lab, each_ansible)
    each_ansible.write("callbacks/names.py", NAMES_CALLBACK)
    each_ansible.environment["ANSIBLE_CALLBACK_PLUGINS"] = str(each_ansible.directory / "callbacks")
    rolls.tasks("lab_etcd", {"name": "Fail", "ansible.builtin.shell": "echo no {{ item }} >&2; false", "loop": [1, 2]})
    run = rolls.run(safeupgrade_cluster="shop")
    from_the_plan_on = run.output.partition("Upgrade plan")[2]
    assert set(re.findall(r"^[\d:]{8} (\S+)", from_the_plan_on, re.MULTILINE)) == {"[shop]"}
    assert "[shop] Play: Install etcd" in run.output
    assert (run.code, run.output.count(" : Fail]"), "no 2" in run.output) == (2, 1, True), run.output
    log = Path(run.output.partition("Kubespray's own output goes to ")[2].partition(". With -v")[0])
    assert f"Kubespray's own output is in {log}." in run.output.partition("Summary of the roll")[2]
    heard = (each_ansible.directory / "names").read_text().splitlines()
    quiet = [name for name in heard if f"TASK [{name}]" in log.read_text() and name not in run.output]
    assert (bool(quiet), log.stat().st_mode & 0o777) == (True, 0o600)
    assert f"TASK [{quiet[0]}]" in rolls.run("-v").output


def test_a_play_that_drains_nothing_is_checked_and_named(lab, oldest_ansible):
    rolls = kubespray_on(lab, oldest_ansible)
    lab.run(m.daemon_set("cni"))
    image = "{{ lookup('env', 'LAB_KUBECTL') }} --kubeconfig={{ safeupgrade_kubeconfig }} set image ds/cni *=broken"
    rolls.tasks("lab_etcd", {"ansible.builtin.command": f"{image} --cache-dir=cache"})
    lab.kubelets.failing["cni"] = "CrashLoopBackOff"
    run = rolls.run(safeupgrade_health_timeout="3s")
    assert (run.code, rolls.worked, lab.cordoned()) == (2, [], []), run.output
    assert "The cluster got worse after the play 'Install etcd, one member at a time'" in run.output


def test_kubeadm_waits_for_the_leaders_and_the_node_for_its_handlers(lab, each_ansible, proxy):
    rolls = kubespray_on(lab, each_ansible)
    lab.create(m.make("Lease", "kube-scheduler", "kube-system", spec={"renewTime": "2026-01-01T00:00:00.000000Z"}))
    checkout = shutil.copytree(SHAPED, each_ansible.directory / "kubespray")
    playbook, returns = checkout / "playbooks/upgrade_cluster.yml", "    - role: upgrade/post-upgrade\n"
    playbook.write_text(playbook.read_text().replace(returns, f"    - role: kubernetes/control-plane\n{returns}", 1))
    role = "kubespray/roles/kubernetes/control-plane"
    each_ansible.write(f"{role}/tasks/main.yml", [note("settings"), {"ansible.builtin.include_tasks": "upgrade.yml"}])
    kubeadm = {"name": "kubeadm upgrade apply", **note("kubeadm"), "notify": "Restart"}
    each_ansible.write(f"{role}/tasks/upgrade.yml", yaml.safe_dump([kubeadm], explicit_start=True))
    each_ansible.write(f"{role}/handlers/main.yml", [{"name": "Restart", **note("handler")}])
    rolls.tasks("safeupgrade_after_node", note("returned"))
    rolls.variables["kube_version"] = "1.34.3"

    with rolls.start(kubespray_dir=str(checkout), safeupgrade_kubeconfig=proxy.kubeconfig) as run:
        wait_for(lambda: sum(seen.path.endswith("/kube-scheduler") for seen in proxy.requests) > 4, "the wait", 120)
        assert rolls.worked == ["etcd", "cp", "settings"]
        lab.api.patch("Lease", "kube-scheduler", {"spec": {"renewTime": "2026-01-01T00:00:02.000000Z"}}, "kube-system")
        assert run.wait(120) == 0, rolls.output
    assert rolls.worked[:6] == ["etcd", "cp", "settings", "kubeadm", "handler", "returned"]


def test_tags_keep_their_meaning_and_must_select_work(lab, each_ansible):
    rolls = kubespray_on(lab, each_ansible)
    for tags in ("misspelt", "pre-upgrade,post-upgrade"):
        run = rolls.run(f"--tags={tags}")
        assert (run.code, "The run's tags select no" in run.output) == (2, True), run.output
    run = rolls.run("--tags=apps")
    assert (run.code, rolls.worked, lab.leftovers()) == (0, ["apps"], []), run.output
    assert [event for event in lab.events("Node") if event["reason"] == "DrainStarted"] == []


def test_tags_that_restart_the_runtime_make_a_roll_that_expects_no_new_kubelet(lab, oldest_ansible):
    rolls = kubespray_on(lab, oldest_ansible)
    checkout = shutil.copytree(SHAPED, oldest_ansible.directory / "kubespray")
    playbook, work = checkout / "playbooks/upgrade_cluster.yml", "    - role: lab_work\n"
    playbook.write_text(playbook.read_text().replace(work, f"    - {{role: container-engine, tags: engine}}\n{work}"))
    kubectl = "{{ lookup('env', 'LAB_KUBECTL') }} --kubeconfig={{ safeupgrade_kubeconfig }} --cache-dir=cache"
    is_cordoned = f"$({kubectl} get node {{{{ inventory_hostname }}}} -o jsonpath={{.spec.unschedulable}})"
    oldest_ansible.write("kubespray/roles/container-engine/tasks/main.yml", [note(f"cordoned={is_cordoned}")])
    run = rolls.run("--tags=engine", kubespray_dir=str(checkout))
    assert run.code == 0, run.output
    assert rolls.worked == ["cordoned=true", "cordoned=true"]
    assert lab.leftovers() == []


def test_a_rerun_leaves_finished_hosts_out_unless_their_variables_have_changed(lab, oldest_ansible):
    def worked_in_a_run(broken="w2", **variables):
        rolls.log.unlink(missing_ok=True)
        run = rolls.run(kubespray_dir=str(checkout), broken=broken, **variables)
        assert ("w2: STOPPED HERE" if broken else "SUCCEEDED. 3 of 3") in run.output, run.output
        return " ".join(sorted(rolls.worked))

    lab.nodes(m.control_plane_node("cp"), "w1", "w2")
    rolls = Rolls(oldest_ansible, ("cp", "w1", "w2"), "kubespray_upgrade")
    failure = {"ansible.builtin.fail": {}, "when": "inventory_hostname == broken"}
    rolls.work(failure, only_on("w1", note("drained")), {"ansible.builtin.include_tasks": UPGRADE_NODE})
    rolls.tasks("lab_etcd", note("etcd"))
    checkout = shutil.copytree(SHAPED, oldest_ansible.directory / "kubespray")
    roles = ["kubernetes/preinstall", {"role": "download", "when": "inventory_hostname == 'w2'"}]
    plays = yaml.safe_load((checkout / "playbooks/upgrade_cluster.yml").read_text())
    plays.insert(1, {"name": "Prepare", "hosts": "all", "gather_facts": False, "roles": roles})
    oldest_ansible.write("kubespray/playbooks/upgrade_cluster.yml", plays)
    oldest_ansible.write("kubespray/roles/kubernetes/preinstall/tasks/main.yml", [NOTE])
    oldest_ansible.write("kubespray/roles/download/tasks/main.yml", [note("download")])
    oldest_ansible.write("kubespray/roles/kubernetes/node/templates/kubelet.j2", "{{ kubelet_max_pods }}")

    from_a_file = f"{{{{ lookup('file', '{oldest_ansible.write('pods', '110')}') }}}}"
    rolls.inventory["all"]["hosts"]["w1"] = {"kubelet_max_pods": from_a_file}
    assert worked_in_a_run() == "cp download drained etcd w1 w2"
    assert worked_in_a_run(safeupgrade_health_timeout="5m", metallb_enabled=True) == "cp download w2"
    oldest_ansible.write("pods", "200")
    plan = rolls.run(playbook="safeupgrade.k8s.plan", kubespray_dir=str(checkout))
    assert "have changed since an earlier run finished w1, so" in plan.output
    limited = rolls.run("--limit=w2", kubespray_dir=str(checkout), broken="").output
    assert ("2 of 3 nodes done" in limited, "w1: not done, and left out" in limited) == (True, True), limited
    assert worked_in_a_run(broken="") == "cp drained w1"


def test_a_host_that_would_skip_a_whole_play_leaves_it(lab, each_ansible):
    rolls = kubespray_on(lab, each_ansible)
    checkout = shutil.copytree(SHAPED, each_ansible.directory / "kubespray")
    roles = [
        {"role": "late", "when": ["true", "false or inventory_hostname == 'w1'"]},
        {"role": "lab_work", "when": False},
    ]
    plays = yaml.safe_load((checkout / "playbooks/upgrade_cluster.yml").read_text())
    plays.append({"name": "Late", "hosts": "all", "gather_facts": False, "roles": ["kubespray_defaults", *roles]})
    each_ansible.write("kubespray/playbooks/upgrade_cluster.yml", plays)
    each_ansible.write("kubespray/roles/late/tasks/main.yml", [{"name": "Note", **note("late")}])
    run = rolls.run("--skip-tags=pre-upgrade,node,post-upgrade", "-v", kubespray_dir=str(checkout))
    assert (run.code, rolls.worked) == (0, ["etcd", "apps", "late"]), run.output
    assert "[cp]" not in run.output.partition("TASK [late : Note]")[2].partition("PLAY [")[0]


def test_a_playbook_of_another_shape_is_refused_and_the_overlay_offered(lab, ansible):
    rolls = kubespray_on(lab, ansible)
    checkout = shutil.copytree(SHAPED, ansible.directory / "kubespray")
    playbook = checkout / "playbooks/upgrade_cluster.yml"
    playbook.write_text(playbook.read_text().replace("upgrade/post-upgrade", "upgrade/after"))
    run = rolls.run(kubespray_dir=str(checkout))
    assert (run.code != 0, "PLAY [" in run.output) == (True, False), run.output
    assert f"ANSIBLE_ROLES_PATH={ROOT}" in run.output


def test_overlay_check_fails_if_the_stock_roles_would_win(ansible):
    ansible.environment["ANSIBLE_ROLES_PATH"] = f"{SHAPED}/roles:{OVERLAY}"
    run = ansible.module("overlay_check", kubespray_dir=str(SHAPED))
    assert f"playbooks/kubespray/roles:{SHAPED}/roles" in run.output.partition("export ANSIBLE_ROLES_PATH=")[2]


def test_an_inventory_that_did_not_parse_is_no_success(ansible):
    run = ansible.playbook("safeupgrade.k8s.kubespray_upgrade", "-i", "absent", kubespray_dir=str(SHAPED))
    assert (run.code != 0, "no host in kube_control_plane" in run.output) == (True, True), run.output


def test_a_plan_does_not_take_the_default_cluster_for_an_inventory_that_did_not_parse(lab, each_ansible):
    lab.nodes("w1")
    run = each_ansible.playbook("safeupgrade.k8s.plan", "-i", "absent")
    assert (run.code, "could not read the inventory that -i names" in run.output) == (2, True), run.output
    assert each_ansible.playbook("safeupgrade.k8s.plan", "-i", each_ansible.write("empty.ini", "[all]\n")).code == 0


def test_per_host_drain_variables(lab, oldest_ansible):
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
    run = both_roles(oldest_ansible, hosts, upgrade_node_pause_seconds=1, upgrade_node_post_upgrade_confirm=True)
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
    assert (run.code, run.output.count(" Could not drain w1"), lab.is_cordoned("w1")) == (0, 2, True), run.output
    assert "w1: not drained, and worked on all the same" in run.output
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
