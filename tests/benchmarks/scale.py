"""Plans of large clusters. Each is made in a fresh process, which times itself."""

import gzip
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from base64 import b64encode
from pathlib import Path

from tests.lab import manifests as m
from tests.lab import programs
from tests.lab.control_plane import ControlPlane
from tests.support import ROOT

from .peers import collections
from .synthetic import PODS_A_NODE, full_objects, objects

_LOAD = "with open(params['snapshot']) as file: result = json.load(file)"
_PLAN = "result = run_module('upgrade_plan', **params); assert result['waves'], result['msg']"
_CHILD = """
import json, re, sys, time
from tests.support import operation, run_module
params, _ = json.loads(sys.argv[1]), operation('upgrade_plan')
started = time.perf_counter()
{work}
took = time.perf_counter() - started
peak = int(re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1]) / 2**20
print(json.dumps([took, peak, len(result.get('waves', ())), len(result.get('moves', ()))]))
"""


def _measure(work, runs, collection=ROOT / ".dev", **params):
    command = [sys.executable, "-c", _CHILD.format(work=work), json.dumps(params)]
    # Each release's own tests.support knows how to call its modules.
    options = {
        "cwd": collection / "ansible_collections/safeupgrade/k8s",
        "env": {**os.environ, "PYTHONPATH": str(collection)},
    }
    runs = (subprocess.run(command, check=True, stdout=subprocess.PIPE, **options) for _ in range(runs))
    figures = [json.loads(run.stdout) for run in runs]
    return [statistics.median(column) for column in zip(*figures, strict=True)]


def measure_plans(runs):
    print("A full plan from a snapshot, reading included")
    for nodes in (100, 1000):
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "cluster.json")
            path.write_text(json.dumps({"apiVersion": "v1", "items": list(objects(nodes)), "kind": "List"}))
            load = _measure(_LOAD, runs, snapshot=str(path))[0]
            print(
                f"  {nodes} nodes, {nodes * PODS_A_NODE} pods, {path.stat().st_size >> 20} MiB; json.load {load:.2f} s"
            )
            for title, collection in collections().items():
                took, _, waves, moves = _measure(_PLAN, runs, collection, snapshot=str(path), kube_version="1.34.3")
                print(f"    {title}: {took:.2f} s; {waves} waves, {moves} moves", flush=True)


def measure_full(runs):
    print("A plan from a snapshot, with a share of the CPU requested.")
    for nodes in (100, 1000):
        times = []
        for load in (0.5, 0.85, 0.95):
            with tempfile.NamedTemporaryFile("w") as file:
                json.dump(
                    {"apiVersion": "v1", "items": list(full_objects(nodes, load, has_large_pods=True)), "kind": "List"},
                    file,
                )
                file.flush()
                took, _, waves, _ = _measure(_PLAN, runs, snapshot=file.name)
            times.append(took)
            print(f"  {nodes} nodes at {load:.0%}: {took:.1f} s, {took / times[0]:.1f}x; {waves} waves", flush=True)


def _helm_secret(number):
    """About the size of a release of a popular chart: 230 KiB of JSON, and 50 KiB in its Secret."""
    documents = [json.dumps(item, indent=1) for item in objects(1)][:20]
    manifest = "".join(f"\n---\napiVersion: apps/v1\nkind: Deployment\n{text}" for text in documents)
    words = random.Random(number).choices([f"{{{{ .Values.setting{n} }}}}" for n in range(500)], k=5000)
    chart = {
        "metadata": {"kubeVersion": ">=1.23.0-0"},
        "templates": [{"data": b64encode(" ".join(words).encode()).decode()}],
    }
    packed = b64encode(b64encode(gzip.compress(json.dumps({"chart": chart, "manifest": manifest}).encode())))
    labels = {"owner": "helm", "status": "deployed", "name": f"app-{number}"}
    return m.make(
        "Secret", f"app-{number}", "default", labels, type="helm.sh/release.v1", data={"release": packed.decode()}
    )


def measure_helm(runs, nodes=1000, releases=500):
    print(f"A plan of {nodes} nodes from the API server, without and with {releases} Helm releases")
    with tempfile.TemporaryDirectory() as directory:
        server = ControlPlane(programs.kubernetes(), Path(directory))
        try:
            server.start_etcd()
            server.store(objects(nodes))
            server.start_api_server()
            params = {"kubeconfig": str(server.kubeconfig()), "kube_version": "1.34.3"}
            without = _measure(_PLAN, runs, **params)[0]
            server.client.create(*map(_helm_secret, range(releases)))
            took = _measure(_PLAN, runs, **params)[0]
        finally:
            server.stop()
    print(f"  {without:.1f} s, and {took:.1f} s: {took / without:.2f} times as long")


def measure_limit(_runs, nodes=5000):
    """Kubernetes' own limit, read in pages from a real API server."""
    print(f"{nodes} nodes and {nodes * PODS_A_NODE} pods, read from the API server")
    with tempfile.TemporaryDirectory() as directory:
        server = ControlPlane(programs.kubernetes(), Path(directory))
        try:
            server.start_etcd()
            server.store(objects(nodes))
            server.start_api_server()  # and no controllers, which would find 5,000 dead nodes
            took, peak, waves, moves = _measure(_PLAN, 1, kubeconfig=str(server.kubeconfig()))
        finally:
            server.stop()
    print(f"  {took:.0f} s, {peak:.2f} GiB at most; {waves} waves, {moves} moves")
