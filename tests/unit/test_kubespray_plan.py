"""What the plan makes of kubespray's components, releases, checks and variables."""

import json

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.annotations import KubesprayRelease
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.observations import EtcdReport, KubeletFacts
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.version import parse_version, version_in
from ansible_collections.safeupgrade.k8s.plugins.module_utils._plan.breakage import breakage_findings
from ansible_collections.safeupgrade.k8s.plugins.module_utils._plan.kubespray.outlook import outlook_of
from ansible_collections.safeupgrade.k8s.plugins.module_utils._plan.kubespray.releases import LastRelease, route
from ansible_collections.safeupgrade.k8s.plugins.module_utils._plan.kubespray.run import (
    Component,
    KubesprayRun,
    NodeSettings,
    Release,
)
from ansible_collections.safeupgrade.k8s.plugins.module_utils._plan.readiness.add_ons import add_ons_supported
from ansible_collections.safeupgrade.k8s.plugins.module_utils._plan.readiness.facts import Facts
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._ansible.scope import Scope, trusted
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._kubespray import checks
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._kubespray.ignored import (
    changed_defaults,
    ignored_findings,
    retyped_findings,
)
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._kubespray.inventory import Inventory
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._kubespray.releases import KnownRelease, known_releases
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._kubespray.tree import ReadNames, files_in
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._play import Assignment
from tests.lab import manifests as m

from .scenes import cluster_of, marked, running

RELEASES = {known.release.tag: known.release for known in known_releases(None)}
UNSEEN = Release("v2.40.0", ["1.42.1", "1.43.1", "1.44.0"], {})
CALICO = Component("calico_node", "3.31.5", "calico_version", "calico/node", is_network=True)
CILIUM = Component("cilium", "1.19.3", "cilium_version", "cilium/cilium", is_network=True)
NGINX = Component("nginx", "1.28.2-alpine", "nginx_image_tag", "library/nginx")
COREDNS = Component("coredns", "1.12.1", "coredns_version", "coredns/coredns", is_pinned=True)


def node(runtime="containerd://2.2.1", version="v1.34.3", name="w1"):
    made = m.node(name, version=version)
    made["status"]["nodeInfo"]["containerRuntimeVersion"] = runtime
    return made


def add_on(image, namespace="kube-system"):
    workload = m.workload("DaemonSet", "add-on", namespace, containers=[m.container(image=image)])
    return running(workload, "w1")


def runtime(version="2.2.3", name="containerd", **options):
    return [NodeSettings(["w1"], Component(name, version, f"{name}_version", **options))]


def outlook(*items, live="1.34.3", target="1.35.4", etcd_runs="", checkout=RELEASES["v2.31.0"], **run):
    reports = {"w1": EtcdReport(version=etcd_runs)} if etcd_runs else {}
    facts = Facts(cluster_of(*items, version=live), version_in(target), etcd_reports=reports)
    return outlook_of(KubesprayRun(checkout, list(RELEASES.values()), **run), facts, ["w1"])


def judged(found):
    return [(finding.code, finding.severity) for finding in found.findings]


def etcd(version, **options):
    return Component("etcd", version, "etcd_version", **options)


@pytest.mark.parametrize(
    ("items", "run", "expected"),
    [
        ([node()], {"settings": runtime()}, []),
        ([node()], {"settings": runtime("2.1.5")}, [("component_downgrade", "blocker")]),
        ([node()], {"settings": runtime("2.1.5", is_selected=False)}, []),
        ([node("containerd://1.7.24~ds1")], {"settings": runtime("2.0.6", is_pinned=True)}, []),
        (
            [node("containerd://1.7.24")],
            {"settings": runtime("2.1.9", is_pinned=True)},
            [("component_skips", "warning")],
        ),
        ([node("cri-o://1.34.0")], {"settings": runtime()}, [("component_replaced", "blocker")]),
        ([node()], {"settings": runtime("", "docker")}, [("component_replaced", "blocker")]),
        ([node("cri-o://1.34.0")], {"settings": runtime("1.35.0", "crio")}, []),
        ([node()], {"etcd_runs": "3.5.21", "etcd": etcd("3.5.16")}, [("component_downgrade", "warning")]),
        ([node()], {"etcd_runs": "3.6.10", "etcd": etcd("3.5.29")}, [("component_downgrade", "blocker")]),
        ([node()], {"etcd_runs": "3.4.23", "etcd": etcd("3.6.10")}, [("component_skips", "blocker")]),
        ([node(), add_on("quay.io/cilium/cilium:v1.18.6@sha256:0")], {"images": [CILIUM]}, []),
        (
            [node(), add_on("quay.io/cilium/cilium:v1.17.9")],
            {"images": [CILIUM]},
            [("component_skips", "blocker")],
        ),
        (
            [node(), add_on("quay.io/calico/node:v3.30.6")],
            {"images": [CILIUM], "other_networks": [CALICO]},
            [("component_replaced", "blocker")],
        ),
        ([node(), add_on("quay.io/calico/node:v3.30.6")], {"other_networks": [CALICO]}, []),
        ([node(), add_on("docker.io/library/nginx:1.29.3")], {"images": [NGINX]}, []),
        (
            [node(), add_on("a.example/coredns/coredns:v1.13.0")],
            {"images": [COREDNS]},
            [("component_downgrade", "warning")],
        ),
        ([node(), node(name="w2")], {"inventory_nodes": ["w1"]}, [("node_not_in_inventory", "warning")]),
    ],
)
def test_what_the_run_would_do_to_each_component(items, run, expected):
    assert judged(outlook(*items, **run)) == expected


def test_a_node_that_the_inventory_lacks_is_named_with_its_skew():
    [finding] = outlook(node(), node(name="w2", version="v1.33.1"), inventory_nodes=["w1"]).findings
    assert "w2, so its kubelet stays at v1.33.1, 2 minor versions behind" in finding.message


def test_each_component_is_listed_with_how_it_changes():
    proxy = m.static_pod("nginx", "w1", containers=[m.container(image="docker.io/library/nginx:1.28.2-alpine")])
    run = {"settings": runtime(), "images": [CALICO, NGINX], "etcd": etcd("3.6.10"), "etcd_runs": "3.5.26"}
    assert list(map(str, outlook(node(), add_on("quay.io/calico/node:v3.30.6"), proxy, **run).components)) == [
        "containerd: 2.2.1 -> 2.2.3, under a drain",
        "etcd: 3.5.26 -> 3.6.10, one member at a time",
        "calico_node: 3.30.6 -> 3.31.5, everywhere at once, in a rollout",
        "nginx: stays at 1.28.2-alpine",
    ]


@pytest.mark.parametrize(("is_selected", "state"), [(True, "ok"), (False, "problem")])
def test_readiness_judges_an_add_on_as_it_will_be(is_selected, state):
    items = (node(), add_on("quay.io/cilium/cilium:v1.18.6"))
    after = outlook(*items, images=[CILIUM._replace(is_selected=is_selected)]).versions_after
    [row] = add_ons_supported(Facts(cluster_of(*items), version_in("1.35.4"), versions_after=after))
    assert row.state == state


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, {"cgroup_v1": "kubelet_fail_cgroup_v1: false"}),
        ({"keeps_cgroup_v1": True}, {}),
        ({"keeps_cgroup_v1": True, "kubelet_gates": ["Old"]}, {"feature_gate_ending": "kubelet_feature_gates"}),
    ],
)
def test_the_kubelet_is_judged_by_the_settings_that_the_run_installs(settings, expected):
    facts, own = KubeletFacts(cgroup_version=1, ending_gates=("Old",)), runtime()[0]._replace(**settings)
    found = list(breakage_findings(cluster_of(node()), {"w1": facts}, version_in("1.35.4"), {}, {"w1": own}))
    assert [finding.code for finding in found] == list(expected)
    assert all(expected[finding.code] in finding.remedy for finding in found)


def recorded(release, kubelet="v1.33.7", runs="containerd://2.1.9"):
    return marked(node(runs, "v1.33.7"), KubesprayRelease(release, kubelet))


@pytest.mark.parametrize(
    ("item", "is_pinned", "told", "is_skipped"),
    [
        (node("containerd://2.2.1", "v1.33.7"), False, "was v2.30.0, to judge by the versions of containerd", False),
        (node("containerd://2.1.5", "v1.33.7"), False, "was v2.29.1, to judge by", True),
        (node("containerd://2.1.5", "v1.33.7"), True, "is unknown", False),
        (node("containerd://2.1.9", "v1.33.7"), False, "is unknown", False),
        (recorded("v2.29.0"), True, "was v2.29.0, as recorded", True),
        (recorded("v2.29.0", kubelet="v1.32.9"), True, "is unknown", False),
        (recorded("v2.29.0", runs="containerd://2.2.1"), False, "was v2.30.0, to judge by", False),
    ],
)
def test_which_release_last_ran(item, is_pinned, told, is_skipped):
    found = outlook(item, live="1.33.7", target="1.34.7", settings=runtime(is_pinned=is_pinned))
    assert told in found.notes[0]
    assert (("release_skipped", "blocker") in judged(found), bool(found.route)) == (is_skipped, is_skipped)


@pytest.mark.parametrize(("kubelet", "is_skipped"), [("v1.32.9", True), ("v1.33.7", False)])
def test_a_release_that_has_yet_to_reach_a_node_is_to_be_finished_first(kubelet, is_skipped):
    other = m.node("w9", version=kubelet)
    found = outlook(recorded("v2.30.0"), other, live="1.33.7", target="1.34.7", settings=runtime(is_pinned=True))
    assert (("release_skipped", "blocker") in judged(found)) == is_skipped


def test_a_record_only_warns_where_a_later_release_may_have_run():
    proxy = m.static_pod("nginx", "w1", containers=[m.container(image="docker.io/library/nginx:1.28.0-alpine")])
    found = outlook(recorded("v2.29.1"), proxy, live="1.33.7", target="1.34.7", images=[NGINX])
    assert judged(found) == [("release_skipped", "warning")]


def test_no_route_crosses_a_release_that_is_not_known():
    run = KubesprayRun(Release("v2.33.0", ["1.35.9", "1.36.5", "1.37.1"], {}), list(RELEASES.values()))
    assert route(run, LastRelease(version_in("2.31.0"), ""), 35, version_in("1.36.5")) == []


def test_a_release_that_was_never_seen_is_unknown():
    item = node("containerd://2.6.0", "v1.43.1")
    found = outlook(item, live="1.43.1", target="1.44.0", checkout=UNSEEN, settings=runtime("2.7.0"))
    assert (found.notes, found.findings, found.route) == (
        ["This is kubespray v2.40.0. The release that last ran is unknown."],
        [],
        [],
    )


@pytest.mark.parametrize(
    ("last", "live", "checkout", "target", "expected"),
    [
        ("2.30.0", 34, "v2.31.0", "1.35.4", "v2.31.0 1.35.4"),
        ("2.31.0", 35, "v2.31.0", "1.35.4", "v2.31.0 1.35.4"),
        ("", 33, "v2.31.0", "1.34.3", "v2.31.0 1.34.3"),
        ("2.28.1", 32, "v2.31.0", "1.35.1", "v2.29.1 1.33.7, v2.30.0 1.34.3, v2.31.0 1.35.1"),
        ("2.26.0", 30, "v2.26.0", "1.32", "v2.27.1 v1.31.9, v2.28.1 1.32.8"),
        ("2.29.1", 33, "v2.31.0", "1.33.11", "v2.30.0 1.33.7, v2.31.0 1.33.11"),
        ("2.30.0", 32, "v2.31.0", "1.35.4", "v2.31.0 1.33.11, v2.31.0 1.34.7, v2.31.0 1.35.4"),
        ("", 32, "v2.31.0", "1.35.4", "v2.29.1 1.33.7, v2.30.0 1.34.3, v2.31.0 1.35.4"),
        ("2.31.0", 35, "v2.31.0", "1.37.0", ""),
        ("2.31.0", 35, "v2.31.0", "1.34.3", ""),
    ],
)
def test_the_route(last, live, checkout, target, expected):
    run = KubesprayRun(RELEASES[checkout], list(RELEASES.values()))
    known = LastRelease(version_in(last), "") if last else None
    steps = route(run, known, live, parse_version(target, "", may_be_minor=True))
    assert ", ".join(" ".join(step) for step in steps) == expected


def test_the_route_names_each_add_on_before_the_step_that_it_cannot_take():
    items = (node("containerd://2.0.6", "v1.32.8"), add_on("ghcr.io/kedacore/keda:2.18.0", "keda"))
    lines = [text for _, text in outlook(*items, live="1.32.8", settings=runtime(), command="run").route]
    assert lines[2:5] == [
        "Step 2: kubespray v2.30.0, with Kubernetes 1.34.3",
        "First upgrade KEDA 2.18.0.",
        "git checkout v2.30.0 && pip install -r requirements.txt && run -e kube_version=1.34.3",
    ]
    assert sum("KEDA" in line for line in lines) == 1


def inventory(**values):
    return Inventory([Assignment(name, value, "all.yml") for name, value in values.items()], {})


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"gone": "hunter2"}, [("variable_ignored", "warning")]),
        ({"gone": False}, []),
        ({"gone": "x", "mine": "{{ gone }}"}, []),
        ({"mine": "x", "kept": "x"}, []),
        ({"patches": {"key": "hunter2"}}, [("variable_ignored", "blocker")]),
        ({"patches": ["x"]}, []),
        ({"patches": "{{ mine }}"}, []),
        ({"checksums": {"amd64": "hunter2"}}, [("variable_ignored", "warning")]),
    ],
)
def test_variables_that_no_longer_work(values, expected):
    declared = {"kept": ":a", "patches": "list:b"}
    earlier = [KnownRelease(UNSEEN, {"gone": ":", "kept": ":a", "patches": "mapping:", "checksums": "mapping:c"})]
    found = [
        *ignored_findings(inventory(**values), {*declared, "checksums"}, {"checksums"}, earlier),
        *retyped_findings(inventory(**values), lambda name: [values[name]], declared, earlier),
    ]
    assert [(finding.code, finding.severity) for finding in found] == expected
    assert all("all.yml" in finding.message and "hunter2" not in str(finding) for finding in found)


def test_only_a_literal_default_that_applies_has_changed():
    names = ("bind", "set", "cilium_mode", "etcd_version")
    old, new = {**dict.fromkeys(names, ":a"), "built": ":", "same": ":a"}, dict.fromkeys((*names, "built"), ":b")
    assert changed_defaults(old, new | {"same": ":a"}, {"set"}, ["cilium_"]) == ["bind"]


def test_the_names_that_a_checkout_reads(tmp_path):
    files = {
        "defaults/main.yml": "only_a_key: '{{ in_a_value }}'  # in_a_comment\nsecret: !unsafe x",
        "templates/kubelet.j2": "{# in_a_remark #}{% set r = 'cpu' %}{{ lookup('vars', 'kube_' ~ r + '_reserved') }}",
    }
    for name, text in files.items():
        (tmp_path / "roles/node" / name).parent.mkdir(parents=True)
        (tmp_path / "roles/node" / name).write_text(text)
    names = ("only_a_key", "in_a_value", "in_a_comment", "in_a_remark", "kube_cpu_reserved", "kube_master_cpu_reserved")
    read = ReadNames(files_in(tmp_path))
    assert [name for name in names if name in read] == ["in_a_value", "kube_cpu_reserved"]


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ({"assert": {"that": "mode == 'ipvs'"}}, []),
        (
            {"assert": {"that": ["mode == 'ipvs'", "derived == 'x'"]}},
            [("kubespray_refuses", "Change mode (in all.yml).")],
        ),
        ({"assert": {"that": "{{ owner == 'root' }}"}}, [("kubespray_refuses", "Set owner.")]),
        ({"when": "mode == 'x'", "block": [{"assert": {"that": "false"}}]}, []),
        ({"assert": {"that": "item == 1"}, "loop": [1, 2]}, [("kubespray_refuses", "Change the inventory's groups.")]),
        ({"assert": {"that": "set_by_a_task > 1"}}, []),
        ({"assert": {"that": "ansible_memtotal_mb > 1"}}, []),
        ({"assert": {"that": "mode | no_such_filter"}}, [("not_checked", None)]),
    ],
)
def test_kubesprays_checks_are_evaluated(tmp_path, task, expected):
    (tmp_path / "main.yml").write_text(json.dumps([task]))
    scope = Scope(trusted({"mode": "ipvs", "derived": "{{ mode }}", "owner": "kube", "ansible_memtotal_mb": 0}))
    found = [
        (finding.code, finding.remedy if finding.severity == "blocker" else None)
        for check in checks.read_checks(tmp_path / "main.yml")
        for finding in checks.check_findings(check, scope, inventory(mode="ipvs"))
    ]
    assert found == expected


def test_one_host_stands_for_those_that_are_alike():
    assignments = [Assignment("ip", host, "", host) for host in "abcd"] + [Assignment("pods", 9, "", "b")]
    assert Inventory(assignments, {"gpu": ["c"]}).alike("abcd", {"pods"}) == [["a", "d"], ["b"], ["c"]]
