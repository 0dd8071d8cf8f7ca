"""Kubespray's step from etcd 3.5 to 3.6, from the checkout and the members' answers to the plan."""

import shutil

import pytest
import yaml

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.observations import EtcdReport
from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations import etcd_member_info
from tests.support import SHAPED

from . import playbook
from .world import World

MEMBERS = ["cp1", "cp2", "cp3"]


@pytest.fixture
def world(tmp_path, monkeypatch):
    world = World(tmp_path, MEMBERS, ["w1"])
    world.take_place_of_the_cluster(monkeypatch)
    call = playbook._Play.call

    def answer(play, operation, options):
        if operation is etcd_member_info.OPERATION:
            return EtcdReport(asked=True, healthy=True, version="3.5.26").as_dict()
        return call(play, operation, options)

    monkeypatch.setattr(playbook._Play, "call", answer)
    return world


@pytest.fixture
def variables(tmp_path):
    checkout = shutil.copytree(SHAPED, tmp_path / "kubespray")
    stop = {"service": {"name": "etcd", "state": "stopped"}}
    (checkout / "roles/etcd/tasks/install_host.yml").write_text(yaml.safe_dump([stop]))
    return {"kubespray_dir": str(checkout), "etcd_version": "3.6.10"}


@pytest.mark.parametrize("tags", [{"pre-upgrade", "post-upgrade", "etcd"}, {"etcd"}], ids=["a roll", "etcd alone"])
def test_kubesprays_own_route_passes_with_no_rule(world, variables, monkeypatch, tags):
    monkeypatch.setattr(playbook._Play, "selects", lambda _, own: bool(tags.intersection(own)))
    run = world.run("kubespray_upgrade", **variables)
    assert (run.exit_code, "etcd_outage" in run.text, "etcd_version" in run.text) == (0, False, True), run.text


def test_a_run_whose_tags_leave_etcd_out_is_not_warned(world, variables, monkeypatch):
    monkeypatch.setattr(playbook._Play, "selects", lambda _, own: "etcd" not in own)
    run = world.run("kubespray_upgrade", **variables)
    assert (run.exit_code, "etcd_version" in run.text) == (0, False), run.text
