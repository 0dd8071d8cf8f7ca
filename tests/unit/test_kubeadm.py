"""What kubeadm_upgrade decides before a drain. make e2e runs it on real nodes."""

import copy

import pytest
import yaml

from ansible_collections.safeupgrade.k8s.plugins.module_utils._kubeadm.repository import find_repository
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.version import Version
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._commands.kubeadm import (
    cgroup_findings,
    edit_findings,
    kubeadm_findings,
    preflight_commands,
    refusal_findings,
    trial_settings,
)
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._commands.kubeadm_command import leads_upgrade
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._variables import Variables

API_SERVER, KUBELET = "/etc/kubernetes/manifests/kube-apiserver.yaml", "/var/lib/kubelet/config.yaml"
NO_PULL = "--ignore-preflight-errors=ImagePull"
MANIFEST = {
    "spec": {
        "containers": [{"name": "api", "image": "api:v1.33.4", "command": ["api", "--port=6443", "--profiling=true"]}],
        "volumes": [{"name": "a", "hostPath": {"path": "/a"}}, {"name": "b", "hostPath": {"path": "/b"}}],
    }
}


def found(on_disk=None, regenerated=None, **rest):
    blank = {
        "error": "",
        "has_started": False,
        "kubelet_arguments": [],
        "kubeadms_arguments": "",
        "uses_cgroup_v1": False,
    }
    return {**blank, "on_disk": on_disk or {}, "regenerated": regenerated or {}, **rest}


def edited(change):
    manifest = copy.deepcopy(MANIFEST)
    change(manifest["spec"], manifest["spec"]["containers"][0])
    return found({API_SERVER: yaml.safe_dump(manifest)}, {API_SERVER: yaml.safe_dump(MANIFEST)})


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (
            lambda _, c: c["command"].append("--oidc-issuer-url=https://id"),
            ["--oidc-issuer-url is https://id, and would be not set"],
        ),
        (lambda _, c: c["command"].pop(), ["--profiling is not set, and would be true"]),
        (lambda _, c: c["command"].append("--client-secret=SECRET"), ["--client-secret is set, and would be not set"]),
        (
            lambda _, c: c.update(env=[{"name": "X", "value": "SECRET"}]),
            ["spec.containers.api.env.X.value is set, and would be not set"],
        ),
        (
            lambda s, c: (s["volumes"].reverse(), c["command"].reverse(), c.update(image="api:v1.33.1", resources={})),
            [],
        ),
    ],
    ids=["a flag added", "a flag removed", "a secret flag", "an environment variable", "order and image"],
)
def test_edits_to_a_manifest(change, expected):
    assert [item.message.split(": ", 1)[1][:-1] for item in edit_findings("cp", edited(change))] == expected


@pytest.mark.parametrize(
    ("on_disk", "expected"),
    [
        ("timeout: 2m0s\nmaxPods: 250\n", ["kubelet/maxPods"]),
        ("\ufeff# mine\r\ntimeout: '2m'\r\n", []),
        ("{}", []),
    ],
)
def test_edits_to_the_kubelets_settings(on_disk, expected):
    findings = list(edit_findings("w1", found({KUBELET: on_disk}, {KUBELET: "timeout: 2m0s\n"})))
    assert [(item.code, item.name) for item in findings] == [("edit_lost", name) for name in expected]


def test_a_check_that_could_not_be_made_says_so_and_a_resumed_upgrade_is_not_checked_again():
    assert [item.code for item in edit_findings("w1", found(error="no"))] == ["not_checked"]
    assert list(edit_findings("w1", found({KUBELET: "a: 1"}, {KUBELET: "a: 2"}, has_started=True))) == []


@pytest.mark.parametrize(
    ("minor", "settings", "blocks"), [(34, "{}", False), (35, "{}", True), (35, "failCgroupV1: false", False)]
)
def test_cgroup_v1(minor, settings, blocks):
    facts = found(regenerated={KUBELET: settings}, uses_cgroup_v1=True)
    assert [item.code for item in cgroup_findings("w1", facts, Version(1, minor, 0))] == ["cgroup_v1"] * blocks


def test_the_runtime_endpoint_that_kubeadms_dry_run_cannot_see_is_no_edit():
    files = [{KUBELET: f"containerRuntimeEndpoint: unix://{path}"} for path in ("/run/crio.sock", "/run/default.sock")]
    assert list(edit_findings("n1", found(*files))) == []


def test_kubeadms_own_checks_get_the_users_exceptions():
    arguments = ["--etcd-upgrade=false", "--ignore-preflight-errors", "SystemVerification"]
    ignored = "--ignore-preflight-errors=SystemVerification"
    assert preflight_commands("v1.35.1", arguments, leads=True) == [
        ["node", "phase", "preflight", ignored, NO_PULL],
        ["plan", "v1.35.1", ignored],
    ]
    assert preflight_commands("v1.35.1", [], leads=False) == [["node", "phase", "preflight", NO_PULL]]
    assert [(item.code, item.severity) for item in kubeadm_findings("n1", "[ERROR Swap]", "v1.35.0")] == [
        ("kubeadm_refuses", "blocker"),
        ("kubeadm_refuses", "warning"),
    ]


@pytest.mark.parametrize("value", ["all", "ALL"])
def test_no_check_is_named_beside_all_since_kubeadm_refuses_that(value):
    flag = f"--ignore-preflight-errors={value}"
    assert preflight_commands("v1.35.1", [flag], leads=False) == [["node", "phase", "preflight", flag]]


@pytest.mark.parametrize(
    ("node", "servers", "configured", "is_next", "leads"),
    [
        pytest.param("cp1", ["cp1", "cp2"], "v1.33.4", True, True, id="the first"),
        pytest.param("cp2", ["cp1", "cp2"], "v1.33.4", False, False, id="one whose turn comes later"),
        pytest.param("cp2", ["cp1", "cp2"], "v1.34.3", True, False, id="the first of a resumed roll"),
        pytest.param("cp1", ["cp1"], "v1.34.3", True, True, id="a lone one whose apply was interrupted"),
        pytest.param("w1", ["cp1"], "v1.33.4", True, False, id="a worker"),
    ],
)
def test_which_node_runs_kubeadm_upgrade_apply(node, servers, configured, is_next, leads):
    read = {"stdout": f"kind: ClusterConfiguration\nkubernetesVersion: {configured}\n"}
    given = {
        "safeupgrade_node": node,
        "safeupgrade_control_plane_nodes": servers,
        "kubeadm_upgrade_version": "v1.34.3",
        "__kubeadm_upgrade_config": read if node in servers else {"skipped": True},
    }
    assert leads_upgrade(Variables(given.get), is_next=is_next) == leads


def test_the_new_kubelet_is_tried_with_what_it_will_be_given():
    pause = "--pod-infra-container-image=pause:3"
    files = {KUBELET: "featureGates: {Old: true}", API_SERVER: "    - --feature-gates=Other=false\n"}
    facts = found(regenerated=files, kubelet_arguments=[pause, "--v=2"], kubeadms_arguments=f'ARGS="{pause}"')
    facts["proxy"] = "mode: ipvs"
    cluster = {"imageRepository": "mirror", "scheduler": {"extraArgs": {"v": "2"}}}
    cluster["apiServer"] = {"extraArgs": [{"name": "profiling", "value": "false"}]}
    assert trial_settings(facts, cluster, "v1.34.3") == {
        "kubelet": {"flags": ["--v=2"], "config": {"featureGates": {"Old": True}}},
        "kube-apiserver": {
            "flags": ["--profiling=false", "--feature-gates=Other=false"],
            "image": "mirror/kube-apiserver:v1.34.3",
        },
        "kube-controller-manager": {"flags": [], "image": "mirror/kube-controller-manager:v1.34.3"},
        "kube-scheduler": {"flags": ["--v=2"], "image": "mirror/kube-scheduler:v1.34.3"},
        "kube-proxy": {"flags": [], "config": {"mode": "ipvs"}, "image": "mirror/kube-proxy:v1.34.3"},
    }
    assert pause in trial_settings({**facts, "kubeadms_arguments": ""}, None, "v1.34.3")["kubelet"]["flags"]
    findings = refusal_findings("w1", [["kubelet", "refused", "a flag"], ["kube-apiserver", "refused", "a gate"]])
    assert [(item.code, item.severity) for item in findings] == [
        ("kubelet_would_fail", "blocker"),
        ("setting_refused", "blocker"),
    ]


OLD, NEW = (f"https://pkgs.invalid/core:/stable:/v1.{minor}/deb" for minor in (33, 34))
CRI_O = "deb [signed-by=/cri-o.gpg] https://pkgs.invalid/addons:/cri-o:/stable:/v1.33/deb/ /\n"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"a.list": f"deb [signed-by=/k.gpg] {OLD}/ /\n"}, ("a.list", NEW, "/k.gpg")),
        ({"a.list": f"{CRI_O}deb [arch=amd64 signed-by=/k.asc] {OLD}/ /\r\n"}, ("a.list", NEW, "/k.asc")),
        ({"a.sources": f"Types: deb\nURIs: {OLD}/\nSuites: /\nSigned-By: /k.gpg\n"}, ("a.sources", NEW, "/k.gpg")),
        ({"a.sources": f"Enabled: no\nURIs: {OLD}/\n", "b.list": f"# deb {OLD}/ /\n{CRI_O}"}, ("", "", "")),
        ({"a.list": f"deb {OLD}/ /", "b.list": f"deb {NEW}/ /"}, ("b.list", NEW, "")),
        ({"other.list": "deb https://pkgs.invalid/tool/v1.2/deb/ /"}, ("", "", "")),
    ],
    ids=["one line", "beside CRI-O", "deb822", "switched off", "both minors", "another product"],
)
def test_the_repository(files, expected):
    assert find_repository(files, "1.34") == expected
