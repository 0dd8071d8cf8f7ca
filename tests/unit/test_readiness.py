"""Whether the cluster will still work at the wanted version."""

import gzip
import json
from base64 import b64encode

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.observations import EtcdReport, KubeletFacts
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.version import parse_version
from ansible_collections.safeupgrade.k8s.plugins.module_utils._plan.readiness.checks import readiness_of
from ansible_collections.safeupgrade.k8s.plugins.module_utils._plan.readiness.facts import Facts
from ansible_collections.safeupgrade.k8s.plugins.module_utils._plan.readiness.helm import satisfies
from tests.lab import manifests as m
from tests.support import codes, finding

from .scenes import cluster_of, on_snapshot, running

DAY, GIB = 86400, 1 << 30


def add_on(image, **labels):
    workload = m.deployment("some", labels=labels)
    workload["spec"]["template"]["spec"]["containers"][0]["image"] = image
    return running(workload, "w1")


def plan(tmp_path, *items, version="1.35", **params):
    nodes = [m.node(name, version="v1.34.3") for name in ("w1", "w2")]
    return on_snapshot(tmp_path, "upgrade_plan", *nodes, *items, kube_version=version, **params)


def judged(result):
    return [(row["subject"], row["state"]) for row in result["readiness"] if row["state"] != "not checked"]


@pytest.mark.parametrize(
    ("image", "version", "expected"),
    [
        ("quay.io/calico/node:v3.31.7", "1.35", [("Calico", "ok")]),
        ("quay.io/calico/node:v3.31.7", "1.36", [("Calico", "problem")]),
        ("docker.io/calico/node:v3.22.1", "1.35", [("Calico", "problem")]),
        ("quay.io/calico/node:v3.99.0", "1.35", [("Calico", "unknown")]),
        ("quay.io/calico/node:v3.32.0", "1.37", [("Calico", "unknown")]),
        ("registry.k8s.io/metrics-server/metrics-server:v0.9.0", "1.37", [("metrics-server", "ok")]),
        ("registry.k8s.io/metrics-server/metrics-server:v0.9.0", "1.38", [("metrics-server", "unknown")]),
        ("quay.io/cilium/cilium:v1.20.1", "1.36", [("Cilium", "ok")]),
        ("quay.io/calico/node:master", "1.35", [("Calico", "unknown")]),
        ("registry.k8s.io/ingress-nginx/controller:v1.3.1@sha256:ab", "1.35", [("ingress-nginx", "problem")]),
        ("harbor.lab:5000/proxy/jetstack/cert-manager-controller:v1.8.2", "1.35", [("cert-manager", "problem")]),
        ("rancher/mirrored-metrics-server:v0.8.0", "1.35.2", [("metrics-server", "ok")]),
        ("registry.k8s.io/autoscaling/cluster-autoscaler:v1.34.0", "1.35", [("cluster-autoscaler", "problem")]),
        ("registry.k8s.io/coredns/coredns:v1.12.1", "1.35", [("CoreDNS", "unknown")]),
        ("node:22.1", "1.35", []),
        ("bitnami/etcd:3.4.1", "1.35", []),
        ("nginx/nginx-ingress:3.4.0", "1.35", []),
    ],
)
def test_an_add_on_is_judged_by_its_makers_table(tmp_path, image, version, expected):
    result = plan(tmp_path, add_on(image), version=version)
    assert judged(result) == expected
    assert ("addon_unsupported" in codes(result, "warning")) == ("problem" in str(expected))


def test_a_label_names_an_add_on_whose_registry_has_dropped_its_path(tmp_path):
    labels = {"app.kubernetes.io/name": "ingress-nginx", "app.kubernetes.io/version": "1.12.0"}
    result = plan(tmp_path, add_on("harbor.lab/controller@sha256:ab", **labels))
    assert "Its release 1.15 supports" in finding(result, "addon_unsupported")["fix"]


def test_the_user_extends_the_table(tmp_path):
    rows = [
        {"name": "calico", "version": "3.33", "kubernetes": "1.35-1.38"},
        {"name": "Traefik", "image": "traefik", "version": "3.5", "kubernetes": "-1.34"},
    ]
    images = (
        add_on("calico/node:v3.33.0"),
        [m.pod("proxy", "w2") | {"spec": {"containers": [m.container(image="traefik:v3.5.1")]}}],
    )
    assert judged(plan(tmp_path, *images, version="1.37", add_ons=rows)) == [("Calico", "ok"), ("Traefik", "problem")]
    assert "in quotes" in plan(tmp_path, add_ons=[rows[0] | {"version": 3.3}])["msg"]


def release(name, manifest, status="deployed", kube_version=""):
    content = {"manifest": manifest, "chart": {"metadata": {"kubeVersion": kube_version}}, "config": {"key": "hunter2"}}
    data = {"release": b64encode(b64encode(gzip.compress(json.dumps(content).encode()))).decode()}
    return m.make("Secret", name, labels={"name": name, "status": status}, type="helm.sh/release.v1", data=data)


def test_helm_releases_are_read_from_a_snapshot_that_has_them(tmp_path):
    old = "---\n# Source: a\nkind: PodDisruptionBudget\napiVersion: policy/v1beta1\n"
    quoted = "---\napiVersion: v1\nkind: ConfigMap\ndata:\n  x: |\n    apiVersion: batch/v1beta1\n    kind: CronJob\n"
    secrets = [release("old", old), release("earlier", old, "superseded"), release("fine", quoted)]
    secrets += [release("bounded", "", kube_version="<1.35.0-0"), release("broken", "") | {"data": {"release": "eA=="}}]
    result = plan(tmp_path, *secrets)
    assert sorted(f["name"] for f in result["findings"] if f["code"] == "helm_api_removed") == ["bounded", "old"]
    assert "not checked Helm release default/broken" in result["text"]
    assert "hunter2" not in str(result)


@pytest.mark.parametrize(
    ("api_version", "kind", "version", "is_removed"),
    [
        ("scheduling.k8s.io/v1beta1", "PriorityClass", "1.37", True),
        ("scheduling.k8s.io/v1beta1", "PodGroup", "1.37", False),
        ("admissionregistration.k8s.io/v1beta1", "ValidatingAdmissionPolicyBinding", "1.34", True),
        ("admissionregistration.k8s.io/v1beta1", "MutatingAdmissionPolicy", "1.37", False),
        ("networking.k8s.io/v1beta1", "ServiceCIDR", "1.36", False),
        ("networking.k8s.io/v1beta1", "ServiceCIDR", "1.37", True),
        ("storage.k8s.io/v1beta1", "VolumeAttributesClass", "1.37", True),
        ("resource.k8s.io/v1beta1", "DeviceClass", "1.37", False),
        ("resource.k8s.io/v1beta1", "DeviceClass", "1.38", True),
    ],
)
def test_a_beta_api_is_removed_kind_by_kind(tmp_path, api_version, kind, version, is_removed):
    result = plan(tmp_path, release("chart", f"---\napiVersion: {api_version}\nkind: {kind}\n"), version=version)
    assert ("helm_api_removed" in codes(result)) == is_removed


def test_the_etcd_that_kubeadm_brings_is_supported():
    reports = {"cp": EtcdReport(version="3.7.0")}
    rows = readiness_of(Facts(cluster_of("w1"), parse_version("1.37.0", "version"), etcd_reports=reports))
    assert [row.state for row in rows if row.subject == "etcd"] == ["ok"]


@pytest.mark.parametrize(
    ("constraint", "expected"),
    [
        *((text, True) for text in ("", "*", ">= 1.19.0-0", "^1.22.0-0", "~1.35.0", "1.35.x", "1.30 - 1.35", "<=1.35")),
        *((text, True) for text in (">=1.20, <1.36.0-0", "<1.30 || >1.34", "!=1.35.1")),
        *((text, False) for text in ("<1.35.0-0", ">=1.20 <1.35", "~1.34.0", "1.30 - 1.34", ">1.35", "1.34.x", "^2")),
    ],
)
def test_a_charts_kube_version(constraint, expected):
    assert satisfies(parse_version("1.35.2", "version"), constraint) == expected


def severities(**facts):
    rows = readiness_of(Facts(cluster_of("w1"), parse_version("1.32.0", "version"), **facts))
    return [(row.finding.code, row.finding.severity) for row in rows if row.finding and row.state != "not checked"]


@pytest.mark.parametrize(("days", "severity"), [(0.5, "blocker"), (20, "warning"), (40, None)])
def test_a_certificate_blocks_within_a_day(days, severity):
    expected = [("certificate_expiring", severity)] if severity else []
    assert severities(api_certificate=days * DAY) == expected
    assert severities(kubelets={"w1": KubeletFacts(certificate_lasts=days * DAY)}) == expected
    assert severities(etcd_reports={"cp": EtcdReport(certificate_expires=days * DAY)}) == expected


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        ({"etcd_reports": {"cp": EtcdReport(size=GIB, quota=2 * GIB)}}, []),
        ({"etcd_reports": {"cp": EtcdReport(size=1.8 * GIB, quota=2 * GIB)}}, [("etcd_space", "warning")]),
        ({"etcd_reports": {"cp": EtcdReport(size=1, quota=GIB, alarms=("NOSPACE",))}}, [("etcd_space", "blocker")]),
        ({"api_metrics": 'apiserver_storage_size_bytes{id="0"} 3e+09'}, [("etcd_space", "warning")]),
        ({"api_metrics": 'apiserver_storage_size_bytes{id="0"} 3e+09', "etcd_quota": 8 * GIB}, []),
        ({"api_metrics": 'apiserver_storage_size_bytes{id="0"} 3e+09', "etcd_quota": GIB}, [("etcd_space", "blocker")]),
        ({"etcd_reports": {"cp": EtcdReport(version="3.4.16")}}, [("addon_unsupported", "warning")]),
    ],
)
def test_etcd(facts, expected):
    assert severities(**facts) == expected


@pytest.mark.parametrize(("removed_in", "expected"), [("1.33", []), ("1.32", [("api_removed", "warning")])])
def test_an_api_in_use_matters_from_the_release_that_removes_it(removed_in, expected):
    metrics = f'apiserver_requested_deprecated_apis{{resource="flowschemas",removed_release="{removed_in}"}} 1'
    assert severities(api_metrics=metrics, why_no_metrics="") == expected
