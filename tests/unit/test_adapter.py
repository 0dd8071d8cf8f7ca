"""The parts of the adapter that need no cluster."""

import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._runtime import relay
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._ansible.internals import NEWEST_TESTED, version_warning
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._kubespray import files
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._kubespray.upgrade import derived_plays
from tests.support import ROOT, SHAPED

MAJOR, MINOR = NEWEST_TESTED


def test_an_answer_that_is_sent_again_is_not_taken_for_the_next_questions():
    controller = relay._RelayedController({"has_reached_cluster": True, "pod_name": "", "run": "run"})

    def answer_to(question):
        return {"answers": question.get("number"), "answer": {"value": f"saved/{question['arguments'][0]}"}}

    with ThreadPoolExecutor(1) as pool:
        saved = pool.submit(lambda: [controller.save(name, "", True) for name in ("first", "second")])
        saved.add_done_callback(lambda _: controller.finish({}))
        try:
            first = answer_to(controller.reply_to({})["question"])
            lost = controller.reply_to(first)
            again = controller.reply_to(first)
            assert again["question"] == lost["question"]
            controller.reply_to(answer_to(again["question"]))
            assert saved.result(10) == ["saved/first", "saved/second"]
        finally:
            controller.reply_to({"cancel": True})


@pytest.mark.parametrize(("silence", "is_kept"), [(relay.SILENCE_LIMIT + 5, True), (600, False)])
def test_a_result_waits_for_a_busy_controller_but_not_for_ever(monkeypatch, silence, is_kept):
    controller = relay._RelayedController({"has_reached_cluster": True, "pod_name": "", "run": "run"})
    controller.finish({"changed": True})
    later = relay.time.monotonic() + silence
    monkeypatch.setattr(relay.time, "monotonic", lambda: later)
    assert (controller.is_over, controller.result) == (not is_kept, {"changed": True})


def test_a_signal_in_the_middle_of_a_fork_is_not_lost():
    script = """
import multiprocessing, os, signal, time
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._ansible import ending
signal.signal(signal.SIGTERM, ending._interrupt)
os.register_at_fork(after_in_parent=lambda: signal.raise_signal(signal.SIGTERM))
try:
    multiprocessing.get_context("fork").Process().start()
    time.sleep(30)
except KeyboardInterrupt:
    print("interrupted")
"""
    options = {"cwd": ROOT / ".dev", "stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
    done = subprocess.run([sys.executable, "-c", script], **options)
    assert (done.stdout, "Exception ignored" in done.stderr) == ("interrupted\n", False), done.stderr


def test_each_checkout_of_kubespray_gets_its_own_roles(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "run_directory", lambda: tmp_path / "run")
    checkouts = [shutil.copytree(SHAPED, tmp_path / name / "kubespray") for name in ("old", "new")]
    for checkout in [*checkouts, *checkouts]:
        assert (files.upgrade_playbook(checkout).parent / "roles/etcd").resolve() == checkout / "roles/etcd"


def test_each_derived_play_with_a_step_of_the_roll_is_linear():
    plays = derived_plays(SHAPED / "playbooks/upgrade_cluster.yml", "kubespray_defaults")
    with_steps = [play for play in plays if re.search(r"pre-upgrade|'name': 'safeupgrade\.k8s\.", str(play))]
    assert {play.get("strategy") for play in with_steps} == {"ansible.builtin.linear"}


@pytest.mark.parametrize(
    ("version", "warns"),
    [("2.16.0", False), (f"{MAJOR}.{MINOR}.9", False), (f"{MAJOR}.{MINOR + 1}.0.dev0", True), ("3.0.0", True)],
)
def test_only_a_newer_ansible_core_gets_a_warning(version, warns):
    assert bool(version_warning(version)) == warns


def test_the_newest_tested_ansible_core_is_the_one_that_the_tests_run_on():
    assert f"\nansible-core=={MAJOR}.{MINOR}." in (ROOT / "requirements/dev.txt").read_text()
