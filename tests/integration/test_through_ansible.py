"""The modules as Ansible runs them: ad hoc, over SSH, interrupted, and at full verbosity."""

import json
import os
import signal
from pathlib import Path

import pytest

from tests.lab import manifests as m
from tests.lab.client import wait_for
from tests.support import ROOT


@pytest.fixture(params=["on the controller", "over SSH"])
def place(request, lab, each_ansible):
    """The flags and options that run a module there."""
    if request.param == "on the controller":
        return ["localhost"], {}
    variables = request.getfixturevalue("sshd").host_variables()
    inventory = each_ansible.write("hosts.yml", {"all": {"hosts": {"cp": variables}}})
    return ["cp", "-i", inventory], {"kubeconfig": lab.kubeconfig, "kubectl": str(lab.programs / "kubectl")}


def drain_command(place, *flags, **params):
    return (
        "ansible",
        *place[0],
        "-m",
        "safeupgrade.k8s.safe_drain",
        "-a",
        json.dumps({"node": "w1", **place[1], **params}),
        *flags,
    )


def test_the_short_name_works_with_two_settings(lab, each_ansible):
    lab.nodes("w1", "w2")
    lab.run(*m.istiod(), on="w1")
    plugins = ROOT / ".dev/ansible_collections/safeupgrade/k8s/plugins"
    each_ansible.environment |= {"ANSIBLE_LIBRARY": f"{plugins}/modules", "ANSIBLE_ACTION_PLUGINS": f"{plugins}/action"}
    refusal = each_ansible.run("ansible", "localhost", "-m", "safe_drain", "-a", "node=w1 handover=never")
    assert (refusal.code, refusal.result["changed"]) == (2, False)
    assert refusal.output.count("\n  Deployment istio-system/istiod\n    [budget_blocks]") == 1
    del each_ansible.environment["ANSIBLE_ACTION_PLUGINS"]  # the module stands on its own, too
    drained = each_ansible.run("ansible", "localhost", "-m", "safe_drain", "-a", "node=w1")
    assert drained.result["pods"][0]["outcome"] == "handed_over", drained.output


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_progress_is_live_and_a_signal_undoes(lab, each_ansible, place, number):
    lab.nodes("w1", "w2")
    lab.run(m.deployment("web"), on="w1")
    lab.kubelets.failing["web"] = "ImagePullBackOff"
    [old], observer = lab.pods("web"), lab.observe()
    with each_ansible.start(*drain_command(place), start_new_session=True) as process:
        try:
            line = next(line for line in process.stdout if "ImagePullBackOff" in line)
        finally:
            (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
        assert line.startswith("w1: 0 of 1 pods moved; waiting for pod default/web-")
        # Well inside the time after which a delegated drain would notice by itself.
        wait_for(lambda: not lab.leftovers(), "the undo", timeout=15)
        process.communicate(timeout=30)
    wait_for(lambda: [pod["metadata"]["uid"] for pod in lab.pods("web")] == [old["metadata"]["uid"]])
    assert (observer.lowest["web"], lab.is_cordoned("w1")) == (1, False)


def test_a_delegated_drain_starts_again_when_a_silent_controller_comes_back(lab, ansible, sshd):
    lab.nodes("w1", "w2")
    lab.run(m.deployment("web"), on="w1")
    lab.kubelets.failing["web"] = "ImagePullBackOff"
    inventory = ansible.write("hosts.yml", {"all": {"hosts": {"cp": sshd.host_variables()}}})
    place = ["cp", "-i", inventory], {"kubeconfig": lab.kubeconfig, "kubectl": str(lab.programs / "kubectl")}
    observer = lab.observe()
    with ansible.start(*drain_command(place)) as process:
        next(line for line in process.stdout if "ImagePullBackOff" in line)
        [worker] = map(int, Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split())
        os.kill(worker, signal.SIGSTOP)
        try:
            wait_for(lambda: not lab.leftovers(), "the undo", timeout=60)
            del lab.kubelets.failing["web"]
        finally:
            os.kill(worker, signal.SIGCONT)
        output = process.communicate(timeout=60)[0]
    assert process.returncode == 0, output
    assert output.count("so it starts again") == 1
    assert [pod["spec"]["nodeName"] for pod in lab.pods("web")] == ["w2"]
    assert (observer.lowest["web"], lab.is_cordoned("w1")) == (1, True)


def test_no_secret_shows_at_any_verbosity_and_the_controller_does_its_part(lab, each_ansible, place, tmp_path):
    lab.nodes("w1", "w2")
    main = m.container(env=[{"name": "PASSWORD", "value": "s3cret-in-a-pod"}])
    lab.run(m.pod("debug-1", "w1", containers=[main]))
    token, inline = lab.control_plane.tokens["admin"], json.loads(Path(lab.kubeconfig).read_text())
    rule = {"finding": "unmanaged_pod", "where": "starts_with(metadata.name, 'debug-')"}
    params = {**place[1], "node": "w1", "kubeconfig": inline, "allow": [rule], "backup_dir": "saved"}
    each_ansible.write("secrets.yml", {"good": params, "bad": {**params, "api_key": "wrong-s3cret-token"}})
    tasks = [{"safeupgrade.k8s.safe_drain": f"{{{{ {name} }}}}", "ignore_errors": True} for name in ("bad", "good")]
    play = {"hosts": place[0][0], "gather_facts": False, "vars_files": ["secrets.yml"], "tasks": tasks}
    output = each_ansible.playbook(each_ansible.write("play.yml", [play]), *place[0][1:], "-vvvvvv").output
    assert "401 Unauthorized" in output
    assert lab.pods() == []
    assert token not in output
    assert "s3cret" not in output
    assert "s3cret-in-a-pod" in next((tmp_path / "saved").iterdir()).read_text()


def test_the_action_group_and_task_environment_reach_the_module_and_cluster_text_stays_text(lab, each_ansible):
    lab.nodes("w1", "w2")
    lab.run(m.deployment("web", empty_dirs={"/{{ 6 * 7 }}/\x1b[2J": ""}), on="w1")
    del each_ansible.environment["KUBECONFIG"]
    drain = {"safeupgrade.k8s.safe_drain": {"node": "w1"}, "register": "result", "ignore_errors": True}
    tasks = [
        {**drain, "module_defaults": {"group/safeupgrade.k8s.k8s": {"kubeconfig": lab.kubeconfig}}},
        {"debug": {"msg": "first {{ result.findings[0].message }}"}},
        {**drain, "environment": {"K8S_AUTH_KUBECONFIG": lab.kubeconfig}},
        {"safeupgrade.k8s.report": {"results": ["{{ result }}"], "title": "second", "fail_on": "never"}},
    ]
    run = each_ansible.playbook(
        each_ansible.write("play.yml", [{"hosts": "localhost", "gather_facts": False, "tasks": tasks}])
    )
    assert run.code == 0, run.output
    assert "{{ 6 * 7 }}" in run.output.partition("first Pod")[2].partition("\n")[0]
    assert "{{ 6 * 7 }}" in run.output.partition("second: 1 blocker")[2]
    assert "/42/" not in run.output
    assert "\x1b" not in run.output
