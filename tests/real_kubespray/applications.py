"""Two applications with no preStop hook, the ways to them, and the load on those."""

import json
import subprocess
import sys
import time
from base64 import b64decode
from contextlib import contextmanager
from pathlib import Path

import yaml

from tests.e2e.node_files import ADDRESSES, CONTROL_PLANE, GATEWAY
from tests.lab import manifests as m

from .cluster import DNS, KEPT, WORKERS
from .downloads import TRAEFIK_IMAGE, WEB_IMAGE, haproxy

REPLICAS = {"one": 1, "three": 3}
_TRAEFIK = "10.96.0.99"
_SERVICES = {app: f"10.96.0.{100 + replicas}" for app, replicas in REPLICAS.items()}
_NODE_PORTS = {app: 30080 + replicas for app, replicas in REPLICAS.items()}


def _served(app, replicas, container, path, service, **spec):
    probe = {"httpGet": {"path": path, "port": 8080}, "periodSeconds": 2}
    containers = [{"name": app, "imagePullPolicy": "IfNotPresent", "readinessProbe": probe, **container}]
    return [
        m.deployment(app, replicas, containers=containers, **spec),
        m.make("Service", app, spec={"selector": {"app": app}, **service}),
    ]


def _application(app):
    ports = [{"port": 80, "targetPort": 8080, "nodePort": _NODE_PORTS[app]}]
    service = {"type": "NodePort", "clusterIP": _SERVICES[app], "ports": ports}
    path = {"path": "/", "pathType": "Prefix", "backend": {"service": {"name": app, "port": {"number": 80}}}}
    ingress = m.make("Ingress", app, spec={"rules": [{"host": app, "http": {"paths": [path]}}]})
    return [
        *_served(app, REPLICAS[app], {"image": WEB_IMAGE}, "/", service),
        ingress | {"apiVersion": "networking.k8s.io/v1"},
    ]


def _traefik():
    arguments = ["--entrypoints.web.address=:8080", "--providers.kubernetesingress", "--ping", "--ping.entrypoint=web"]
    container = {"image": TRAEFIK_IMAGE, "args": [*arguments, "--global.checknewversion=false"]}
    service = {"clusterIP": _TRAEFIK, "ports": [{"port": 80, "targetPort": 8080}]}
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"}
    subjects = [{"kind": "ServiceAccount", "name": "traefik", "namespace": "default"}]
    return [
        m.make("ServiceAccount", "traefik"),
        m.make("ClusterRoleBinding", "traefik", roleRef=role, subjects=subjects),
        *_served("traefik", 2, container, "/ping", service, serviceAccountName="traefik"),
    ]


def deploy(nodes):
    """With an HAProxy in front of the workers' NodePorts, which is configured by hand."""
    items = [*_traefik(), *(item for app in REPLICAS for item in _application(app))]
    nodes.kubectl("apply", "--filename=-", input=json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    nodes.kubectl("wait", "deployment", "--all", "--all-namespaces", "--for=condition=Available", "--timeout=300s")
    nodes.wait_until_ready("default")
    lines = [
        "global",
        "maxconn 500",
        "nbthread 1",
        "defaults",
        "mode tcp",
        "timeout connect 1s",
        "timeout client 1h",
        "timeout server 1h",
    ]
    for app, port in _NODE_PORTS.items():
        lines += [f"listen {app}", f"bind {GATEWAY}:{port}"]
        lines += [f"server {name} {ADDRESSES[name]}:{port} check" for name in WORKERS]
    (nodes.directory / "haproxy.cfg").write_text("\n".join((*lines, "")))
    libraries = f"LD_LIBRARY_PATH={haproxy()}/usr/lib/x86_64-linux-gnu"
    nodes.start_in_hub("env", libraries, haproxy() / "usr/sbin/haproxy", "-f", nodes.directory / "haproxy.cfg")


def _ways():
    for app in REPLICAS:
        places = {
            "Service": (_SERVICES[app], 80, app),
            "DNS": (DNS, 80, f"{app}.default.svc.cluster.local"),
            "Traefik": (_TRAEFIK, 80, app),
            "HAProxy": (GATEWAY, _NODE_PORTS[app], app),
        }
        for way, place in places.items():
            for connections in ("new", "kept"):
                settings = dict(zip(("address", "port", "host"), place, strict=True))
                yield (
                    f"{connections} {way} {app}",
                    {**settings, "by_name": way == "DNS", "keeps_alive": connections == "kept"},
                )


@contextmanager
def _running(nodes, script, *arguments):
    """Gives what the script reports at the end."""
    report = {}
    command = [*nodes.in_hub, sys.executable, Path(__file__).with_name(script), *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "running\n"
        yield report
        report |= json.loads(process.communicate(timeout=30)[0])


def _copy_certificates(nodes):
    etc = nodes.root("n1") / "etc"
    user = yaml.safe_load((etc / "kubernetes/admin.conf").read_text())["users"][0]["user"]
    (nodes.directory / "api.pem").write_bytes(
        b"".join(b64decode(user[f"client-{part}-data"]) for part in ("certificate", "key"))
    )
    (nodes.directory / "etcd.pem").write_bytes(
        b"".join((etc / f"ssl/etcd/ssl/admin-n1{part}.pem").read_bytes() for part in ("", "-key"))
    )


@contextmanager
def load(nodes, stage):
    """Gives the stage's figures, which are also printed and kept on disk."""
    _copy_certificates(nodes)
    figures, members = {}, (ADDRESSES[name] for name in CONTROL_PLANE)
    with (
        _running(nodes, "load.py", json.dumps(dict(_ways()))) as ways,
        _running(nodes, "api_load.py", nodes.directory, GATEWAY, *members) as api,
    ):
        started = time.monotonic()
        yield figures
        figures["seconds"] = round(time.monotonic() - started)
    figures |= api
    figures["requests"] = max(way["sent"] for way in ways.values())
    figures["lost"] = {name: len(way["lost"]) for name, way in sorted(ways.items()) if way["lost"]}
    figures["lost_at"] = sorted({moment for way in ways.values() for moment in way["lost"]})
    (KEPT / f"{stage}.json").write_text(json.dumps(figures, indent=2))
    print(f"\n{stage}: {json.dumps(figures)[:3000]}", flush=True)
