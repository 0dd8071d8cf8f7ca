"""However a run ends, the roll is ended in the run's own process, and no secret is written."""

import json
import os
import pty
import signal
from contextlib import suppress

import pytest

from tests.lab import manifests as m
from tests.lab.client import wait_for
from tests.lab.monitoring import Receiver
from tests.rolls import HOLD, Rolls, note

SECRET = "hunter2-s3cret"


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


def rolls_on(lab, ansible, receiver, driver):
    """The address of its webhook comes from a vault."""
    lab.nodes(m.control_plane_node("cp"), "w1")
    rolls = Rolls(ansible, ("cp", "w1"), driver)
    ansible.environment["ANSIBLE_VAULT_PASSWORD_FILE"] = str(ansible.write("password", "open"))
    rolls.vaulted = ansible.run("ansible-vault", "encrypt_string", SECRET, "--name=token").output
    rolls.vaulted = rolls.vaulted[rolls.vaulted.index("token:") :].partition("Encryption")[0]
    rolls.variables["safeupgrade_notify"] = [{"url": receiver.url("receiver") + "/{{ token }}"}]
    rolls.variables["safeupgrade_record"] = "record.json"
    return rolls


def last_run(rolls):
    return json.loads((rolls.ansible.directory / "record.json").read_text())["runs"][-1]


def files_with_the_secret(rolls):
    files = (path for path in rolls.ansible.directory.rglob("*") if path.is_file() and path.name != "output")
    return [path for path in files if SECRET.encode() in path.read_bytes()]


def discard(terminal):
    with suppress(OSError):
        while os.read(terminal, 4096):
            pass


@pytest.mark.internals
@pytest.mark.parametrize(
    ("number", "cause", "driver"),
    [
        (signal.SIGINT, "Ctrl-C", "rolling_upgrade"),
        (signal.SIGTERM, "SIGTERM", "overlay"),
        (signal.SIGHUP, "a hang-up", "kubespray_upgrade"),
    ],
)
def test_a_signal_during_the_work(lab, each_ansible, receiver, number, cause, driver):
    rolls = rolls_on(lab, each_ansible, receiver, driver)
    each_ansible.write("group_vars/all.yml", rolls.vaulted)
    rolls.work(HOLD)
    terminal, device = pty.openpty()
    with rolls.start(stdout=device if number == signal.SIGHUP else None) as process:
        os.close(device)
        try:
            os.set_blocking(terminal, False)
            wait_for(lambda: discard(terminal) or rolls.holding("cp").exists(), "the work", timeout=120)
            assert files_with_the_secret(rolls) == []
            os.close(terminal)
            (os.kill if number == signal.SIGTERM else os.killpg)(process.pid, number)
            assert process.wait(60) != 0
        finally:
            process.kill()
            rolls.holding("cp").unlink(missing_ok=True)
    assert (last_run(rolls)["outcome"], last_run(rolls)["cause"]) == (
        "interrupted",
        f"The run was interrupted by {cause}.",
    )
    assert ([post["event"] for post in receiver.posts], receiver.path) == (["started", "stopped"], f"/{SECRET}")
    assert json.loads(lab.node("cp")["metadata"]["annotations"]["safeupgrade.k8s/roll"])["holder"] == ""
    assert (lab.cordoned(), files_with_the_secret(rolls)) == (["cp"], [])


@pytest.mark.internals
def test_on_failure_has_the_runs_own_variables_when_a_whole_wave_is_unreachable(lab, each_ansible, receiver):
    rolls = rolls_on(lab, each_ansible, receiver, "rolling_upgrade")
    rolls.work({"ansible.builtin.set_fact": {"seen": "a-fact", **rolls.unreachable()}}, {"ansible.builtin.raw": "true"})
    rolls.tasks("safeupgrade_on_failure", note("{{ safeupgrade_outcome }}:{{ seen }}:{{ token | length }}"))
    variables = rolls.vaulted.replace("\n", "\n    ")
    site = f"- import_playbook: safeupgrade.k8s.rolling_upgrade\n  vars:\n    {variables}"
    run = rolls.run(playbook=each_ansible.write("site.yml", site))
    assert (run.code != 0, rolls.worked) == (True, [f"stopped:a-fact:{len(SECRET)}"]), run.output
    assert (run.output.count("Summary of the roll"), SECRET in run.output) == (1, False)
    assert (last_run(rolls)["outcome"], "could not reach cp" in last_run(rolls)["cause"]) == ("stopped", True)
    assert json.loads(lab.node("cp")["metadata"]["annotations"]["safeupgrade.k8s/roll"])["holder"] == ""
    assert (receiver.posts[-1]["event"], files_with_the_secret(rolls)) == ("stopped", [])


@pytest.mark.parametrize(
    ("driver", "hook", "role"), [("kubespray_upgrade", "lab_etcd", "etcd"), ("overlay", "lab_apps", "kubernetes_apps")]
)
def test_a_task_that_fails_is_named_and_its_output_stays_on_the_console(
    lab, each_ansible, receiver, driver, hook, role
):
    rolls = rolls_on(lab, each_ansible, receiver, driver)
    each_ansible.write("group_vars/all.yml", rolls.vaulted)
    each_ansible.environment["API_TOKEN"] = "from-the-environment"
    rolls.work()
    name = "Log in with {{ lookup('env', 'API_TOKEN') }}"
    rolls.tasks(hook, {"name": name, "ansible.builtin.shell": "echo denied: $API_TOKEN >&2; exit 7", "loop": [1]})
    run = rolls.run(safeupgrade_kube_version="")
    cause = f"The task '{name}' of the role {role} failed with the return code 7 on cp."
    assert run.code == 2, run.output
    assert "denied: from-the-environment" in run.output
    assert last_run(rolls)["cause"] == receiver.posts[-1]["cause"] == cause
    assert "from-the-environment" not in json.dumps([last_run(rolls), receiver.posts, lab.api.list("Lease")])
    assert lab.cordoned() == []
    assert files_with_the_secret(rolls) == []


GIVES_UP = """
from ansible.plugins.callback import CallbackBase

class Silent(BaseException):
    pass

class CallbackModule(CallbackBase):
    CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, "notification", "gives_up"

    def v2_playbook_on_task_start(self, task, is_conditional):
        if task.name == "Give up":
            raise Silent
"""


def test_an_exception_with_no_message_still_ends_the_roll(lab, ansible):
    lab.nodes("w1", "w2")
    ansible.environment["ANSIBLE_CALLBACK_PLUGINS"] = str(ansible.write("callbacks/gives_up.py", GIVES_UP).parent)
    rolls = Rolls(ansible, ("w1",))
    rolls.work({"name": "Give up", **note("never")})
    run = rolls.run(safeupgrade_record="record.json")
    assert "Summary of the roll" in run.output, run.output
    assert "Ansible gave up: Silent" in last_run(rolls)["cause"]
