"""Parts of the shipped task files, with stand-ins, and with every path that they touch in a temporary directory."""

import hashlib
import json

import pytest
import yaml

from tests.support import ENVIRONMENTS, ROOT, Ansible, run_module

TASKS = ROOT / "playbooks/tasks"


@pytest.fixture(params=list(ENVIRONMENTS))
def ansible(request, tmp_path):
    return Ansible(tmp_path, ENVIRONMENTS[request.param])


def run_tasks(ansible, tasks, variables):
    play = {"hosts": "localhost", "gather_facts": False, "tasks": [{"block": tasks, "vars": variables}]}
    run = ansible.playbook(ansible.write("play.yml", [play]))
    assert run.code == 0, run.output


def program(ansible, name, script):
    path = ansible.write(name, f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def test_an_air_gapped_agent_gets_the_archives_of_rke2_1_36_and_its_old_ones_back(ansible, tmp_path):
    main, traefik, nginx = (f"rke2-images{part}.linux-amd64.tar.zst" for part in ("", "-traefik", "-ingress-nginx"))
    for name in (main, traefik, "mine.tar"):
        images = ansible.write(f"data/agent/images/{name}", "old").parent
    for name in (main, nginx):
        release = ansible.write(f"release/{name}", "new").parent
    digest = hashlib.sha256(b"new").hexdigest()
    ansible.write("release/sha256sum-amd64.txt", f"{digest}  {main}\n{digest}  {nginx}\n")
    (tmp_path / "pods/kube-system_rke2-ingress-nginx-controller-x2x9z_1").mkdir(parents=True)
    (tmp_path / "staging").mkdir()
    variables = {
        "__rancher_version": "v1.36.1+rke2r1",
        "__rancher_architecture": "amd64",
        "__rancher_release": release.as_uri(),
        "__rancher_data_dir": str(tmp_path / "data"),
        "__rancher_staging": str(tmp_path / "staging"),
        "__rancher_pod_logs": str(tmp_path / "pods"),
        "__rancher_program": {"stdout": str(program(ansible, "rke2", "echo rke2 version v1.35.4+rke2r1"))},
        "__rancher_service": {"stdout": "rke2-agent"},
        "safeupgrade_node_backup_dir": str(tmp_path / "backups"),
    }
    parts = ("download_images", "keep_previous", "install_images")
    run_tasks(ansible, [{"import_tasks": str(TASKS / f"rancher/{part}.yml")} for part in parts], variables)
    assert {path.name: path.read_text() for path in images.iterdir()} == {main: "new", nginx: "new", "mine.tar": "old"}

    run_module("previous_files", state="restored", directory=str(tmp_path / "backups"))
    assert (images / main).read_text() == "old"
    assert (images / traefik).read_text() == "old"


def test_kubeadm_gets_the_command_that_follows_from_the_clusters_configuration(ansible, tmp_path):
    program(ansible, "bin/kubectl", "echo 'kubernetesVersion: v1.33.4'")
    program(ansible, "bin/kubeadm", f'echo "$@" > {tmp_path}/called')
    ansible.environment["PATH"] = f"{tmp_path}/bin:{ansible.environment['PATH']}"
    [whole] = yaml.safe_load((TASKS / "kubeadm_upgrade.yml").read_text())
    tasks = [task for task in whole["block"] if "__kubeadm_upgrade_command" in json.dumps(task)]
    variables = {
        **whole["vars"],
        "__kubeadm_upgrade_staging": str(tmp_path / "bin"),
        "kube_config_dir": str(tmp_path),
        "safeupgrade_wanted_version": "1.34.3",
        "safeupgrade_kube_version": "",
        "safeupgrade_node": "cp1",
        "safeupgrade_control_plane_nodes": ["cp1", "cp2"],
        "kubeadm_upgrade_apply_args": ["--etcd-upgrade=false"],
    }
    run_tasks(ansible, [{"import_tasks": str(TASKS / "kubeadm/read_configuration.yml")}, *tasks], variables)
    assert (tmp_path / "called").read_text() == "upgrade apply v1.34.3 --yes --etcd-upgrade=false\n"
