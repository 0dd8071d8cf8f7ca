"""The plan against kubespray as it is released, for a cluster that the release before has installed."""

import json
import os
import re
import shutil
import subprocess
from base64 import b64decode
from types import SimpleNamespace

import pytest

from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._kubespray import releases
from tests.lab import manifests as m
from tests.support import Ansible
from tests.unit.scenes import objects_of, running

from .release import export, tag_before
from .runner import GROUPS

IMAGES = {"calico_node": "DaemonSet", "coredns": "Deployment", "nodelocaldns": "DaemonSet"}
RESOLVED = ["kube_version", "etcd_version", "containerd_version"]
RESOLVED += [f"{name}_image_{part}" for name in (*IMAGES, "nginx") for part in ("repo", "tag")]
# The sample before v2.27 has a mapping there, at which the run fails after its first drain.
TRUE_BLOCKERS = {"v2.27": {("variable_ignored", "kubeadm_patches")}}


def resolved_by(ansible, tree):
    """Asks Ansible itself, with none of the collection's code."""
    role = next((tree / "roles").glob("kubespray_defaults"), tree / "roles/kubespray-defaults")
    values = "{{ {" + ", ".join(f"'{name}': {name}" for name in RESOLVED) + "} | to_json | b64encode }}"
    play = {"hosts": "localhost", "gather_facts": False, "roles": [{"role": str(role), "when": False}]}
    ansible.write("resolve.yml", [play | {"tasks": [{"debug": {"msg": f"resolved {values}"}}]}])
    run = ansible.run("ansible-playbook", "resolve.yml")
    assert run.code == 0, run.output
    return json.loads(b64decode(re.search(r"resolved ([\w+/=]+)", run.output)[1]))


def cluster_with(versions):
    def containers(name):
        return [m.container(image=f"{versions[f'{name}_image_repo']}:{versions[f'{name}_image_tag']}")]

    kubelet = f"v{versions['kube_version'].lstrip('v')}"
    nodes = [m.control_plane_node("cp", version=kubelet), *(m.node(name, version=kubelet) for name in ("w1", "w2"))]
    for node in nodes:
        node["status"]["nodeInfo"]["containerRuntimeVersion"] = f"containerd://{versions['containerd_version']}"
    add_ons = [
        running(m.workload(kind, name, "kube-system", containers=containers(name)), "w1", "w2")
        for name, kind in IMAGES.items()
    ]
    proxies = [m.static_pod("nginx-proxy", node, containers=containers("nginx")) for node in ("w1", "w2")]
    return objects_of(*nodes, *add_ons, proxies, m.budget("none", minAvailable=0))


@pytest.fixture(scope="module")
def upgrade(release, tmp_path_factory):
    directory, repository = tmp_path_factory.mktemp("plan"), os.environ["KUBESPRAY_DIR"]
    ansible, earlier = Ansible(directory, release.programs, KUBESPRAY_DIR=release.original), directory / "earlier"
    tag = tag_before(repository, release.tag)
    export(repository, tag, earlier)
    before, after = resolved_by(ansible, earlier), resolved_by(ansible, release.original)
    shutil.copytree(earlier / "inventory/sample/group_vars", directory / "inventory/group_vars")
    groups = {name: {"hosts": dict.fromkeys(hosts)} for name, hosts in GROUPS.items()}
    ansible.write("inventory/hosts.yml", groups | {"all": {"vars": {"ansible_connection": "local"}}})
    ansible.write("cluster.json", {"kind": "List", "items": cluster_with(before)})

    def run(*flags, **variables):
        variables = {"kube_version": after["kube_version"], "safeupgrade_snapshot": "cluster.json", **variables}
        command = ("-i", "inventory/hosts.yml", "safeupgrade.k8s.plan", "-e", json.dumps(variables), *flags)
        return ansible.run("ansible-playbook", *command)

    def plan(*flags, **variables):
        output = run(*flags, **variables).output
        assert "Upgrade plan for" in output, output
        return output

    return SimpleNamespace(tag=tag, before=before, after=after, run=run, plan=plan, directory=directory)


def codes_in(title, output):
    lines = re.search(rf"^{title}\n((?:  .*\n)+)|\Z", output, re.M)[1] or ""
    groups = re.findall(r"^  \w+ (.*)\n((?:    .*\n)+)", lines, re.M)
    return {(code, name) for name, body in groups for code in re.findall(r"^    \[(\w+)\]", body, re.M)}


def test_the_sample_of_the_release_before_has_no_false_blocker(release, upgrade):
    output = upgrade.plan()
    assert codes_in("Blockers", output) == TRUE_BLOCKERS.get(release.tag.rpartition(".")[0], set()), output
    assert f"The release that last ran was {upgrade.tag}, to judge by" in output
    assert "cannot be evaluated" not in output
    for name in ("containerd", "etcd", *IMAGES, "nginx"):
        version = upgrade.after.get(f"{name}_version") or upgrade.after[f"{name}_image_tag"]
        assert re.search(rf"^    {name}: .*(-> |stays at ){re.escape(version.lstrip('v'))}(,|$)", output, re.M), output


def test_a_clone_adds_the_releases_that_the_collection_does_not_know(monkeypatch, tmp_path):
    shipped = json.loads(releases.DATA.read_text())
    (tmp_path / "releases.json").write_text(json.dumps(shipped[:-1]))
    newest = releases.known_releases(None)[-1]
    monkeypatch.setattr(releases, "DATA", tmp_path / "releases.json")
    clone = ["git", "clone", "--quiet", "--shared", "--no-checkout", os.environ["KUBESPRAY_DIR"], tmp_path / "clone"]
    subprocess.run(clone, check=True)
    assert newest not in releases.known_releases(tmp_path)
    assert newest in releases.known_releases(tmp_path / "clone")


def test_what_kubespray_would_refuse_is_refused(upgrade):
    settings = {"dns_mode": "kubedns", "containerd_version": "1.7.99", "kube_network_plugin": "flannel"}
    output = upgrade.plan(**settings, kubelet_node_custom_flags=["--secret=hunter2"], my_own_variable=1)
    assert {("kubespray_refuses", "containerd_version"), ("component_replaced", "calico_node")} <= codes_in(
        "Blockers", output
    )
    assert "Fix: Change dns_mode (in " in output
    assert ("hunter2" in output, "my_own_variable" in output) == (False, False)


def test_cilium_with_its_defaults_passes_its_checks(upgrade):
    output = upgrade.plan(kube_network_plugin="cilium", kube_owner="root", etcd_deployment_type="kubeadm")
    assert ("[kubespray_refuses]" in output, "cannot be evaluated" in output) == (False, False), output


def test_a_version_that_it_cannot_install_is_refused(upgrade):
    wanted = upgrade.after["kube_version"]
    other_spelling = wanted[1:] if wanted.startswith("v") else f"v{wanted}"
    for version in (other_spelling, f"{wanted.rpartition('.')[0]}.99"):
        output = upgrade.plan(kube_version=version)
        assert re.search(rf"\[kubespray_refuses\].*\n +Fix: Change kube_version .* to {wanted}\b", output), output


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"kubespray_dir": "/nowhere"}, "Kubespray is not in /nowhere."),
        ({"kubelet_config_extra_args": ["x"]}, "kubelet_config_extra_args must be a mapping"),
        ({"kube_version": 1.35}, "kube_version is written as a number."),
        ({"containerd_version": "{{ nothing }}"}, "containerd_version has no value"),
    ],
)
def test_a_mistake_in_the_inventory_is_named(upgrade, variables, words):
    run = upgrade.run(**variables)
    assert (run.code, words in run.output) == (2, True), run.output
