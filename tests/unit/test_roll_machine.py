"""The roll's state machine, and the decisions around it."""

import os
import subprocess

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._drain.identity import run_of, state_of
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.annotations import Cordon, RollRecord
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.errors import UserError
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.node import parse_node
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.ownership import Ownership
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.machine import HostState, Phase, Roll
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.node_names import NodeMatcher
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.summary import summary
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.variables import (
    Variables,
    connection,
    host_settings,
)
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.work import find_task_file
from tests.lab import manifests as m

from .scenes import marked


def roll_of(phases, waves=(["a"], ["b", "c"], ["d"]), **rest):
    hosts = {host: HostState(host, phase) for host, phase in zip("abcd", phases.split(), strict=False)}
    return Roll(hosts, waves and list(waves), **rest)


@pytest.mark.parametrize(
    ("phases", "batch", "refusal"),
    [
        ("prepared prepared prepared prepared", "a", ""),
        ("done prepared prepared prepared", "bc", ""),
        ("skipped done skipped prepared", "d", ""),
        ("done done working prepared", "d", "The roll did not finish c."),
        ("done done returned prepared", "d", "The roll did not finish c."),
        ("prepared prepared prepared prepared", "d", "The roll did not finish a."),
        ("done failed done prepared", "d", "The roll stopped at b."),
        ("done prepared prepared prepared", "cd", "d came in the wrong wave."),
    ],
)
def test_no_wave_starts_until_every_earlier_node_is_done_or_skipped(phases, batch, refusal):
    assert roll_of(phases).gate(list(batch)) == refusal


@pytest.mark.parametrize(
    ("phase", "fails", "batch", "goes_on"),
    [
        ("working", False, "b", True),  # drained batch after batch, to be returned later
        ("working", True, "b", False),
        ("returned", True, "b", False),
        ("working", True, "a", True),  # the play tries the same host again
        ("draining", True, "b", True),  # the play has rescued a drain that was refused or undone
    ],
)
def test_the_gate_under_the_roles_alone(phase, fails, batch, goes_on):
    roll = roll_of(phase, waves=None)
    if fails:
        roll.move("a", Phase.FAILED)
    assert (roll.gate([batch]) == "") == goes_on


@pytest.mark.parametrize(
    ("start", "end"),
    [("due", "draining"), ("prepared", "working"), ("working", "returned"), ("verifying", "done"), ("failed", "done")],
)
def test_no_phase_can_be_left_out(start, end):
    with pytest.raises(ValueError, match=f"a cannot go from {start} to {end}"):
        roll_of(start).move("a", Phase(end))


@pytest.mark.parametrize(
    ("phases", "has_succeeded", "is_complete"),
    [("done done", True, True), ("done skipped", True, False), ("done prepared", False, False), ("", True, True)],
)
def test_success_means_that_every_node_is_done_or_skipped(phases, has_succeeded, is_complete):
    roll = Roll.from_dict(roll_of(phases).as_dict())
    assert (roll.has_succeeded, roll.is_complete) == (has_succeeded, is_complete)


def test_a_run_that_does_no_node_says_so():
    text = summary(roll_of("", not_due={"w1": "finished by an earlier run of this roll on 2026-01-02"}))
    assert "This run did no work on any node." in text
    assert "safeupgrade_resume_within=0" in text
    assert "safeupgrade_kube_version=" in summary(roll_of("", not_due={"w1": "already at v1.34.3"}))


@pytest.mark.parametrize(
    ("state", "record", "take_over", "anothers", "out", "resumable"),
    [
        ("own", {}, False, False, True, True),
        ("alive", {}, False, True, True, False),
        ("alive", {}, True, True, True, False),
        ("unknown", {}, False, True, True, False),
        ("unknown", {}, True, False, False, True),
        ("ended", {}, False, False, False, True),
        ("unknown", {"holder": ""}, False, False, False, True),
        ("unknown", {"returned": True}, False, False, False, True),
    ],
)
def test_whose_a_node_is(state, record, take_over, anothers, out, resumable):
    marks = (Cordon(True, "drained"), RollRecord(**{"holder": "run", "since": "", **record}))
    node, ownership = parse_node(marked(m.node("w1"), *marks)), Ownership({"run": state}, take_over)
    assert (ownership.is_anothers(node), ownership.is_out(node), ownership.is_resumable(node)) == (
        anothers,
        out,
        resumable,
    )


def test_the_death_of_a_run_is_known_on_its_own_machine_alone():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        run = run_of(process.pid)
        assert state_of(run) == "alive"
    assert state_of(run) == "ended"
    host, pid, space, token = run_of(os.getpid()).split("/")
    assert state_of(f"{host}/{pid}/{space}/1{token}") == "ended"  # its ID has been given to another process
    assert state_of(f"other/{pid}/elsewhere/1.machine") == "unknown"


@pytest.mark.parametrize(
    ("host", "nodes", "others", "expected"),
    [
        ("w1.example.org", ["w1", "w2"], [], "w1"),
        ("w1", ["w1.example.org"], [], "w1.example.org"),
        ("W1", ["w1"], [], "w1"),
        ("192.0.2.1", ["w1", "w2"], ["192.0.2.2"], "w1"),
        ("192.0.2.9", ["192"], [], "192.0.2.9"),
        ("w1.staging.org", ["w1"], ["w1.prod.org"], "w1.staging.org"),
        ("w1.staging.org", ["w1.prod.org"], [], "w1.staging.org"),
        ("w1", ["w1.a.org", "w1.b.org"], [], "w1"),
    ],
)
def test_a_host_is_matched_to_a_node_only_where_that_is_unambiguous(host, nodes, others, expected):
    addresses = {node: [f"192.0.2.{number}"] for number, node in enumerate(nodes, 1)}
    assert NodeMatcher(addresses, [host, *others]).node_of(host, host) == expected


def test_a_name_that_the_variables_give_is_kept():
    assert NodeMatcher({"w1": []}, ["w1.example.org"]).node_of("w1.example.org", "typo") == "typo"


def test_kubesprays_variables_become_options():
    given = {"drain_nodes": "no", "drain_timeout": 90, "drain_grace_period": 5, "drain_fallback_enabled": "True"}
    settings = host_settings(Variables(given.get))
    assert (settings.drain["drain"], settings.drain["timeout"], settings.fallback["grace_period"]) == (False, "90", "5")
    assert ("disable_eviction" in settings.drain, settings.forecast["disable_eviction"]) == (False, True)
    with pytest.raises(UserError, match="drain_nodes: 'flase' is neither true nor false"):
        host_settings(Variables({"drain_nodes": "flase"}.get))


@pytest.mark.parametrize(
    ("given", "groups", "expected"),
    [
        ({}, {"kube_node": []}, {}),
        ({"safeupgrade_delegate": "cp"}, {}, {}),
        ({"safeupgrade_delegate": "cp"}, {"kube_node": []}, {"kubectl": "/usr/local/bin/kubectl"}),
        (
            {"safeupgrade_delegate": "cp", "kube_config_dir": "/k", "bin_dir": "/b"},
            {},
            {"kubeconfig": "/k/admin.conf", "kubectl": "/b/kubectl"},
        ),
        ({"safeupgrade_kubeconfig": "/c", "bin_dir": "/b"}, {}, {"kubeconfig": "/c"}),
    ],
)
def test_the_connection(given, groups, expected):
    assert connection(Variables(given.get), groups) == expected


def test_only_a_bare_name_is_a_shipped_task_file():
    assert find_task_file("patch_and_reboot").path.endswith("playbooks/tasks/patch_and_reboot.yml")
    for name in ("patch_and_reboot.yaml", "patch_and_reboot.yml", "kubeadm/install", ""):
        with pytest.raises(UserError, match="must name a task file"):
            find_task_file(name)
