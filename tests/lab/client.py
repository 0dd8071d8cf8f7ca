"""The lab's own API client. It shares no code with the collection, so that the two cannot share a fault."""

import http.client
import json
import socket
import ssl
import threading
import time
from contextlib import suppress
from urllib.parse import urlencode

PLURALS = {"StorageClass": "storageclasses", "PriorityClass": "priorityclasses", "RuntimeClass": "runtimeclasses"}
PLURALS |= {"NetworkPolicy": "networkpolicies", "CSIStorageCapacity": "csistoragecapacities"}
GROUPS = {
    "apps/v1": "Deployment ReplicaSet StatefulSet DaemonSet ControllerRevision",
    "batch/v1": "Job",
    "argoproj.io/v1alpha1": "Rollout",
    "apiextensions.k8s.io/v1": "CustomResourceDefinition",
    "policy/v1": "PodDisruptionBudget",
    "autoscaling/v2": "HorizontalPodAutoscaler",
    "coordination.k8s.io/v1": "Lease",
    "discovery.k8s.io/v1": "EndpointSlice",
    "networking.k8s.io/v1": "NetworkPolicy",
    "scheduling.k8s.io/v1": "PriorityClass",
    "node.k8s.io/v1": "RuntimeClass",
    "storage.k8s.io/v1": "StorageClass CSINode CSIDriver VolumeAttachment CSIStorageCapacity",
    "admissionregistration.k8s.io/v1": "ValidatingWebhookConfiguration MutatingWebhookConfiguration",
    "apiregistration.k8s.io/v1": "APIService",
    "rbac.authorization.k8s.io/v1": "ClusterRole ClusterRoleBinding Role RoleBinding",
}
CLUSTER_WIDE = {
    "Node",
    "Namespace",
    "PersistentVolume",
    "PriorityClass",
    "RuntimeClass",
    "StorageClass",
    "CSINode",
    "CSIDriver",
    "VolumeAttachment",
    "ValidatingWebhookConfiguration",
    "MutatingWebhookConfiguration",
    "APIService",
    "CustomResourceDefinition",
    "ClusterRole",
    "ClusterRoleBinding",
}


class StatusError(Exception):
    def __init__(self, code, body):
        super().__init__(f"{code}: {body}")
        self.code = code


GONE_AWAY = (OSError, http.client.HTTPException)


def api_version(kind):
    return next((api for api, kinds in GROUPS.items() if kind in kinds.split()), "v1")


def path_of(kind, name="", namespace="default"):
    api = api_version(kind)
    place = f"/namespaces/{namespace}" if namespace and kind not in CLUSTER_WIDE else ""
    return f"/{'api' if api == 'v1' else 'apis'}/{api}{place}/{PLURALS.get(kind, kind.lower() + 's')}/{name}".rstrip(
        "/"
    )


def wait_for(condition, what="", timeout=60):
    started = time.monotonic()
    while not (value := condition()):
        if time.monotonic() > started + timeout:
            raise TimeoutError(f"waited {timeout}s for {what or condition}")
        time.sleep(min(0.02 + (time.monotonic() - started) / 10, 0.5))  # looking costs the server time, too
    return value


class Client:
    def __init__(self, port, ca, token):
        self._port, self._token = port, token
        self._tls = ssl.create_default_context(cafile=ca)
        self._local = threading.local()

    def _connect(self):
        return http.client.HTTPSConnection("127.0.0.1", self._port, context=self._tls, timeout=90)

    def request(self, method, path, body=None, media="application/json"):
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": media, "User-Agent": "lab"}
        for fresh in (not hasattr(self._local, "connection"), True):
            if fresh:
                self._local.connection = self._connect()
            try:
                self._local.connection.request(method, path, body and json.dumps(body).encode(), headers)
                reply = self._local.connection.getresponse()
                data = reply.read()
                break
            except GONE_AWAY:
                self._local.connection.close()
                if fresh:
                    raise
        if reply.status >= 300:
            raise StatusError(reply.status, data.decode())
        return json.loads(data) if data.startswith(b"{") else data.decode()

    def create(self, *objects):
        for item in objects:
            made = self.request("POST", path_of(item["kind"], "", item["metadata"].get("namespace", "default")), item)
        return made

    def get(self, kind, name, namespace="default"):
        try:
            return self.request("GET", path_of(kind, name, namespace))
        except StatusError as error:
            if error.code != 404:
                raise
            return None

    def list(self, kind, namespace="", **query):
        return self.request("GET", f"{path_of(kind, '', namespace)}?{urlencode(query)}")["items"]

    def patch(self, kind, name, body, namespace="default", strategic=False):
        media = f"application/{'strategic-' * strategic}merge-patch+json"
        return self.request("PATCH", path_of(kind, name, namespace), body, media)

    def delete(self, kind, name="", namespace="default", **options):
        try:
            self.request("DELETE", path_of(kind, name, namespace), {"propagationPolicy": "Background", **options})
        except StatusError as error:
            if error.code not in (404, 409):
                raise

    def evict(self, pod):
        """The status code."""
        meta = {key: pod["metadata"][key] for key in ("name", "namespace")}
        options = {"preconditions": {"uid": pod["metadata"]["uid"]}}
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": meta, "deleteOptions": options}
        try:
            self.request("POST", path_of("Pod", f"{meta['name']}/eviction", meta["namespace"]), body)
        except StatusError as error:
            return error.code
        return 201


class Informer(threading.Thread):
    """Calls `handle(type, object)` for every change of a kind, across restarts of the server."""

    def __init__(self, client, kind, handle):
        super().__init__(daemon=True)
        self._client, self._path, self._on_event = client, path_of(kind, "", ""), handle
        self._stopped, self._connection = threading.Event(), None
        self.objects = {}
        self.start()

    def run(self):
        while not self._stopped.is_set():
            with suppress(StatusError, ValueError, *GONE_AWAY):
                self._follow()
            self._stopped.wait(0.1)

    def _event(self, change, item):
        if change == "DELETED":
            self.objects.pop(item["metadata"]["uid"], None)
        else:
            self.objects[item["metadata"]["uid"]] = item
        self._on_event(change, item)

    def _follow(self):
        listing = self._client.request("GET", self._path)
        present = {item["metadata"]["uid"] for item in listing["items"]}
        for item in listing["items"]:
            self._event("MODIFIED", item)
        for item in [item for uid, item in self.objects.items() if uid not in present]:
            self._event("DELETED", item)
        self._connection = self._client._connect()
        path = f"{self._path}?watch=1&timeoutSeconds=3600&resourceVersion={listing['metadata']['resourceVersion']}"
        self._connection.request("GET", path, headers={"Authorization": f"Bearer {self._client._token}"})
        for line in self._connection.getresponse():
            event = json.loads(line)
            if event["type"] == "ERROR" or self._stopped.is_set():
                return
            self._event(event["type"], event["object"])

    def stop(self):
        self._stopped.set()
        with suppress(OSError, AttributeError, TypeError):
            socket.socket.shutdown(self._connection.sock, socket.SHUT_RDWR)
