"""What an operator reads, and the command that a stopped canary gives them."""

import re
import shlex

import pytest

from tests.lab import manifests as m
from tests.rolls import NOTE, Rolls, note


@pytest.mark.internals
def test_a_node_has_a_timed_line_for_each_event_and_a_blocker_is_no_crash(lab, each_ansible):
    lab.nodes("w1", "w2")
    lab.run(m.deployment("web"), m.pod("debug"), on="w1")
    rolls = Rolls(each_ansible, ("w1", "w2"))
    rolls.work(NOTE)

    refused = rolls.run()
    assert (refused.code, "Not ready: the roll would refuse to start." in refused.output) == (2, True), refused.output
    assert not re.search(r"fatal:|FAILED!|\[ERROR\]|Origin:|=> \{", refused.output), refused.output

    done = rolls.run(safeupgrade_allow=[{"finding": "unmanaged_pod"}])
    assert "Summary of the roll: SUCCEEDED. 2 of 2 nodes done.\nIt took" in done.output, done.output
    assert re.findall(r"^\d\d:\d\d:\d\d w1: (drained|verified)", done.output, re.M) == ["drained", "verified"]
    assert "TASK [safeupgrade.k8s." not in done.output


def test_the_command_that_a_stopped_canary_prints_takes_it_back(lab, oldest_ansible):
    lab.nodes("w1", "w2")
    rolls = Rolls(oldest_ansible, ("w1", "w2"))
    rolls.work(NOTE, {"ansible.builtin.fail": {}})
    stopped = rolls.run()
    command = re.search("To take the canary back.*: (.*)", stopped.output)
    assert (bool(command), lab.cordoned()) == (True, ["w1"]), stopped.output

    undo = oldest_ansible.write("undo.yml", [note("undone:{{ inventory_hostname }}")])
    arguments = shlex.split(command[1].replace("FILE_THAT_UNDOES_THE_WORK", str(undo)))
    back = oldest_ansible.run(*arguments, "-e", f"log={rolls.log}")
    assert (back.code, "w1: taken back" in back.output) == (0, True), back.output
    assert (rolls.worked, lab.cordoned()) == (["w1", "undone:w1"], [])
