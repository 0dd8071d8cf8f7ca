"""An API server in memory, which is a thousand times as quick as the lab. It has no controllers and no watches."""

import json
from email.utils import formatdate
from urllib.parse import parse_qs, urlsplit

from ansible_collections.safeupgrade.k8s.plugins.module_utils._kube.kinds import KINDS
from ansible_collections.safeupgrade.k8s.plugins.module_utils._kube.transport import Response
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.raw import dig, timestamp

_KINDS = {kind.resource: name for name, kind in KINDS.items()}


def _merged(target, patch):
    if not isinstance(patch, dict):
        return patch
    result = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = _merged(result.get(key), value)
    return result


def _matches(item, query):
    for clause in query.get("fieldSelector", ()):
        path, _, value = clause.partition("=")
        if dig(item, *path.split(".")) != value:
            return False
    labels = item["metadata"].get("labels", {})
    return all(
        clause.startswith("!") or clause.partition("=")[0] in labels for clause in query.get("labelSelector", ())
    )


class ApiServer:
    def __init__(self, objects):
        self.now = 1_800_000_000
        self.objects = {kind: {} for kind in KINDS}
        for item in objects:
            item["metadata"]["resourceVersion"] = "1"
            self.objects[item["kind"]][item["metadata"]["name"]] = item
        self.on_node_write = lambda before, after: None
        self.ceph = None  # gives the CephCluster as it is now
        self.leases = {}  # those in kube-system

    def open(self, method, path, headers, body, timeout):
        status, answer = self._answer(method, urlsplit(path), json.loads(body) if body else None)
        return Response(status, {"date": formatdate(self.now)}, iter([json.dumps(answer).encode()]), lambda: None)

    def _answer(self, method, url, body):
        *_, parent, last = url.path.split("/")
        if "/kube-system/leases" in url.path:
            return self._on_lease(method, last, body)
        if parent == "nodes":
            return self._on_node(method, last, body)
        if url.path.startswith("/apis/ceph.rook.io/v1"):
            resources = [{"kind": "CephCluster", "name": "cephclusters", "namespaced": True}]
            return 200, {"metadata": {}, "resources": resources, "items": [self.ceph()]}
        if last == "secrets":
            return 403, {}
        if method == "POST" and "dryRun" in url.query:
            return 201, body
        if last in _KINDS:
            query = parse_qs(url.query)
            items = self._list(_KINDS[last], query)[: int(query["limit"][0])]
            return 200, {"metadata": {"resourceVersion": "1"}, "items": items}
        if "/proxy/" in url.path or parent == "pods":
            return 404, {}
        return 200, {"gitVersion": "v1.34.3", "status": {"allowed": True}}

    def _list(self, kind, query):
        items = [item for _, item in sorted(self.objects[kind].items())]
        if kind == "Lease":
            spec = {"renewTime": timestamp(self.now)}
            items = [
                {"metadata": {"name": n, "namespace": "kube-node-lease"}, "spec": spec} for n in self.objects["Node"]
            ]
        return [item for item in items if _matches(item, query)]

    def _on_node(self, method, name, patch):
        before = self.objects["Node"].get(name)
        if before is None:
            return 404, {}
        if method == "DELETE":
            return 200, self.objects["Node"].pop(name)
        if method == "PATCH":
            version = before["metadata"]["resourceVersion"]
            if patch["metadata"].get("resourceVersion", version) != version:
                return 409, {}
            after = self.objects["Node"][name] = _merged(before, patch)
            after["metadata"]["resourceVersion"] = str(int(version) + 1)
            self.on_node_write(before, after)
        return 200, self.objects["Node"][name]

    def _on_lease(self, method, name, body):
        if method == "POST":
            name = body["metadata"]["name"]
            if name in self.leases:
                return 409, {}
            self.leases[name] = _merged(body, {"metadata": {"resourceVersion": "1"}})
        if name == "leases":
            return 200, {
                "metadata": {},
                "items": [item for item in self.leases.values() if item["metadata"].get("labels")],
            }
        if name not in self.leases:
            return 404, {}
        if method == "PATCH":
            version = int(self.leases[name]["metadata"]["resourceVersion"]) + 1
            self.leases[name] = _merged(
                _merged(self.leases[name], body), {"metadata": {"resourceVersion": str(version)}}
            )
        return 200, self.leases.pop(name) if method == "DELETE" else self.leases[name]
