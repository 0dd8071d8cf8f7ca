"""The playbook plan does its work once, however many hosts the inventory has."""

import re

import pytest

from tests.lab import manifests as m
from tests.rolls import Rolls


@pytest.mark.internals
@pytest.mark.parametrize("driver", ["rolling_upgrade", "kubespray_upgrade"])
def test_only_one_host_runs_the_plans_tasks_and_all_get_kubesprays_defaults(lab, each_ansible, driver):
    lab.nodes(m.control_plane_node("cp"), "w1", "w2")
    run = Rolls(each_ansible, ("cp", "w1", "w2"), driver).run(playbook="safeupgrade.k8s.plan")
    assert run.code == 0, run.output
    planning = run.output.partition("PLAY [Plan the upgrade]")[2].partition("PLAY RECAP")[0]
    assert "3 nodes in " in planning, run.output
    assert not re.findall(r"^(?:skipping|ok|included):.*\bw[12]\b", planning, re.M), planning
    assert ("  cp, w1, w2\n    kubelet: v1.33.4 -> v1.34.3" in planning) == (driver == "kubespray_upgrade"), planning
