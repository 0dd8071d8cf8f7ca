"""The inventories, variables, tags and batches of the projects that install Kubernetes."""

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.errors import UserError
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._inventories import first_server, node_pattern
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.kubespray import batches_of, installs_kubernetes
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.variables import Variables
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.versions import check_version_list, wanted_version
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.work import Work


@pytest.mark.parametrize(
    ("groups", "variables", "pattern", "server"),
    [
        ("kube_control_plane kube_node", [], "kube_control_plane:kube_node", ""),
        ("kube-master kube-node", [], "kube-master:kube-node", "kube-master-1"),
        ("k3s_cluster server agent", [], "server:agent", "server-1"),
        ("server", ["k3s_version"], "server", "server-1"),
        ("server", [], "all", ""),
        ("rke2_servers rke2_agents", [], "rke2_servers:rke2_agents", "rke2_servers-1"),
        ("masters workers", ["rke2_version"], "masters:workers", "masters-1"),
        ("masters workers", [], "all", ""),
    ],
)
def test_inventories(groups, variables, pattern, server):
    groups = {name: [f"{name}-1", f"{name}-2"] for name in ("all", *groups.split())}
    assert (node_pattern(groups, variables), first_server(groups, variables)) == (pattern, server)


@pytest.mark.parametrize(
    ("work", "expected"),
    [
        (Work(), "v1.34.3+k3s1"),
        (Work("k3s_upgrade.yml", version_use="needs"), "v1.34.3+k3s1"),
        (Work("patch_and_reboot.yml", version_use="ignores"), ""),
        (Work("mine.yml"), ""),
        (Work("mine.yml", version_variables=("k3s_version",)), "v1.34.3+k3s1"),
    ],
)
def test_a_distributions_version_counts_for_the_work_that_installs_it(work, expected):
    assert wanted_version(Variables({"k3s_version": "v1.34.3+k3s1"}.get), work) == expected


@pytest.mark.parametrize(
    ("tags", "skipped", "on_a_worker", "on_the_control_plane"),
    [
        ("all", "", True, True),
        ("pre-upgrade system-upgrade post-upgrade", "", False, False),
        ("pre-upgrade node post-upgrade", "", True, False),
        ("all", "node", False, False),
        ("all", "multus", True, True),
        ("my-own-tag", "", True, True),
    ],
)
def test_kubesprays_tags(tags, skipped, on_a_worker, on_the_control_plane):
    answers = [installs_kubernetes(tags.split(), skipped.split(), on_control_plane=value) for value in (False, True)]
    assert answers == [on_a_worker, on_the_control_plane]


@pytest.mark.parametrize(
    ("serial", "expected"), [("20%", "a b c d e"), ("2", "ab cd e"), ([1, "50%"], "a bc de"), (0, "abcde")]
)
def test_serial(serial, expected):
    assert ["".join(batch) for batch in batches_of("abcde", serial)] == expected.split()


@pytest.mark.parametrize(
    ("versions", "cause"),
    [
        ("1.33.4", "must be a list"),
        (["1.32.3", "1.34.3"], "v1.34.3 cannot follow v1.32.3"),
        (["1.34.3", "1.33.4"], "cannot follow"),
        ([1.33], "not a full version"),
        (["1.33.4"], "Leave out -e kube_version"),
    ],
)
def test_a_wrong_list_of_versions(versions, cause):
    with pytest.raises(UserError, match=cause):
        check_version_list(Variables({"safeupgrade_kube_versions": versions, "kube_version": "1.34.3"}.get))
