"""The roll's state, its settings, and the decisions around them."""

import os
import subprocess
from contextlib import nullcontext

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._drain.identity import run_of, state_of
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.annotations import Cordon, RollRecord
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.errors import UserError
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.node import parse_node
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.ownership import Ownership
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.policy import Settings
from ansible_collections.safeupgrade.k8s.plugins.module_utils._plan.pools import serial_sizes
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._cluster_access import connection_of
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._node_names import NodeMatcher
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.settings import host_settings
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.state import NodeRun, Phase
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.work import work_of_task_file
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._variables import Variables, refuse_misspelt
from tests.lab import manifests as m

from .scenes import marked


@pytest.mark.parametrize(
    ("start", "end"),
    [("due", "draining"), ("admitted", "working"), ("working", "done"), ("draining", "verifying"), ("failed", "done")],
)
def test_no_phase_can_be_left_out(start, end):
    with pytest.raises(ValueError, match=f"a cannot go from {start} to {end}"):
        NodeRun("a", "a", phase=Phase(start)).move(Phase(end))


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("safeupgrade_aply", "apply"),
        ("safeupgrade_max_wave", "max_waves"),
        ("safeupgrade_stopafter", "stop_after"),
        ("safe_upgrade_apply", "apply"),
        ("safeupgrde_notify", "notify"),
        ("safeupgrade_prometheus_url", None),
        ("safeupgrade_ticket", None),
        ("safeupgrade_wave_count", None),
        ("system_upgrade", None),
        ("upgrade_node_confirm", None),
    ],
)
def test_a_near_miss_of_a_variable_is_refused(name, meant):
    with pytest.raises(UserError, match=rf"Did you mean safeupgrade_{meant}\?") if meant else nullcontext():
        refuse_misspelt([name])


@pytest.mark.parametrize(
    ("serial", "sizes"), [([2], [2]), (["20%"], [2]), (["1%"], [1]), ([0], [10]), ([1, "50%", -1], [1, 5, 10])]
)
def test_a_serial(serial, sizes):
    assert serial_sizes(serial, 10) == sizes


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
    assert settings.drain.settings == Settings(drain=False, timeout=90, grace_period=5)
    assert settings.fallback.settings.grace_period == 5
    assert settings.fallback.settings.disable_eviction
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
    assert connection_of(Variables(given.get), groups) == expected


def test_only_a_bare_name_is_a_shipped_task_file():
    def work(name):
        return work_of_task_file(None, Variables({"safeupgrade_tasks": name}.get))

    assert work("patch_and_reboot").task_file.endswith("playbooks/tasks/patch_and_reboot.yml")
    for name in ("patch_and_reboot.yaml", "patch_and_reboot.yml", "kubeadm/install", ""):
        with pytest.raises(UserError, match="must name a task file"):
            work(name)
