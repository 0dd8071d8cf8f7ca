"""Simulated kubelets: the one part of the lab that is not real.

A pod's annotations set its behaviour: lab/start and lab/stop (seconds), lab/lingers (seconds from its final phase to
its deletion), lab/runs-for (seconds until it succeeds), and lab/fails (the reason for which it never gets Ready).
"""

import heapq
import itertools
import threading
import time
import uuid
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime

from .client import GONE_AWAY, Informer, StatusError
from .kubelet_endpoint import NODE_NETWORK, KubeletEndpoint

LEASES = "kube-node-lease"


def now(fraction=""):
    return datetime.now(UTC).strftime(f"%Y-%m-%dT%H:%M:%S{fraction}Z")


def node_condition(name, status, message=""):
    times = {"lastHeartbeatTime": now(), "lastTransitionTime": now()}
    return {"type": name, "status": str(status), "reason": name, "message": message, **times}


class Kubelets:
    def __init__(self, client, directory, renewal=1.0):
        self._client, self._renewal = client, renewal
        self._timers, self._order = [], itertools.count()
        self._wake, self._stopped = threading.Condition(), False
        self._handled, self._addresses = set(), defaultdict(itertools.count(256).__next__)
        self.alive = {}
        self.failing = {}  # by the label `app`, why its new pods do not start
        self.failing_nodes = {}  # likewise, by node
        self.settings = defaultdict(lambda: {"runtimeRequestTimeout": "2m0s", "maxPods": 110})
        self.free_disk = defaultdict(lambda: 60)  # percent
        self.pod_stats = {}  # by node
        self.started_at = {}  # by a pod's UID, the monotonic time just before its first status was sent
        self._names = {}
        self.endpoint = KubeletEndpoint(directory, self._answer)
        self._pods = Informer(client, "Pod", self._observe)
        for _ in range(4):
            threading.Thread(target=self._work, daemon=True).start()

    def stop(self):
        self._pods.stop()
        self.endpoint.stop()
        with self._wake:
            self._stopped = True
            self._wake.notify_all()

    def reset(self):
        tables = (self.alive, self.failing, self.failing_nodes, self.settings, self.free_disk, self.pod_stats)
        for table in (*tables, self.started_at, self._names):
            table.clear()

    def _answer(self, address, path):
        name = self._names.get(address)
        if name not in self.alive:
            return None
        disk = {"capacityBytes": 100 << 30, "availableBytes": self.free_disk[name] << 30}
        summary = {"node": {"fs": disk}, "pods": self.pod_stats.get(name, [])}
        answers = {"/configz": {"kubeletconfig": self.settings[name]}, "/stats/summary": summary}
        return (answers | {"/metrics": "kubelet_cgroup_version 2\n"}).get(path, {})

    def register(self, node):
        name, address = node["metadata"]["name"], f"{NODE_NETWORK}{len(self._names) % 250 + 1}"
        self._names[address] = name
        node["status"]["addresses"] = [{"type": "InternalIP", "address": address}]
        self._client.create(node)
        lease = {"holderIdentity": name, "leaseDurationSeconds": 40, "renewTime": now(".%f")}
        self._client.create({"kind": "Lease", "metadata": {"name": name, "namespace": LEASES}, "spec": lease})
        self.revive(name)

    def revive(self, name):
        life = self.alive[name] = object()
        self._after(self._renewal, self._renew, name, life)
        for pod in list(self._pods.objects.values()):
            if pod["spec"].get("nodeName") == name:
                self._handled -= {(pod["metadata"]["uid"], stage) for stage in ("start", "stop")}
                self._observe("MODIFIED", pod)

    def report(self, name, *conditions, **info):
        status = {"conditions": list(conditions)} if conditions else {}
        self._client.patch("Node", f"{name}/status", {"status": {**status, "nodeInfo": info}}, strategic=True)

    def die(self, name, *, noticed=True):
        """`noticed` does at once what the node controller would do after a minute of silence."""
        del self.alive[name]
        if noticed:
            self.report(name, node_condition("Ready", "Unknown", "Kubelet stopped posting node status."))
            for meta in (pod["metadata"] for pod in self._client.list("Pod", fieldSelector=f"spec.nodeName={name}")):
                unready = {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
                with suppress(StatusError):
                    self._client.patch("Pod", f"{meta['name']}/status", unready, meta["namespace"], strategic=True)

    def reboot(self, name, **info):
        self.report(name, node_condition("Ready", True), bootID=str(uuid.uuid4()), **info)
        self.revive(name)

    def restart(self, pod):
        """Its container crashes, and is Ready again at once."""
        self.set_status(
            pod, "Running", restarts=1 + pod["status"].get("containerStatuses", [{}])[0].get("restartCount", 0)
        )

    def set_status(self, pod, phase, waiting="", restarts=0):
        """Running and Ready, unless a reason for waiting is given."""
        ready = phase == "Running" and not waiting
        state = {"waiting": {"reason": waiting, "message": "simulated"}} if waiting else {"running": {}}
        state = {"running": {}} if waiting == "NotReady" else state
        state = {"terminated": {"exitCode": int(phase == "Failed")}} if phase in ("Succeeded", "Failed") else state
        number = self._addresses[pod["metadata"]["uid"]]
        address = f"198.18.{number >> 8 & 255}.{number & 255}"
        status = {
            "phase": phase,
            "conditions": [{"type": "Ready", "status": str(ready), "lastTransitionTime": now()}],
            "containerStatuses": [
                {
                    "name": c["name"],
                    "ready": ready,
                    "state": state,
                    "image": c["image"],
                    "imageID": "",
                    "restartCount": restarts,
                }
                for c in pod["spec"]["containers"]
            ],
            "podIP": address,
            "podIPs": [{"ip": address}],
        }
        meta = pod["metadata"]
        patch = {"metadata": {"uid": meta["uid"]}, "status": status}
        self._client.patch("Pod", f"{meta['name']}/status", patch, meta["namespace"], strategic=True)

    def _observe(self, change, pod):
        meta = pod["metadata"]
        stage = "stop" if meta.get("deletionTimestamp") else "start"
        if (
            change == "DELETED"
            or pod["spec"].get("nodeName") not in self.alive
            or (meta["uid"], stage) in self._handled
        ):
            return
        self._handled.add((meta["uid"], stage))
        delay = float(meta.get("annotations", {}).get(f"lab/{stage}", 0))
        if stage == "stop":
            self._after(min(delay, meta["deletionGracePeriodSeconds"]), self._finish, meta["uid"])
        else:
            self._after(delay, self._start, meta["uid"])

    def _live(self, uid):
        pod = self._pods.objects.get(uid)
        return pod if pod and pod["spec"]["nodeName"] in self.alive else None

    def _start(self, uid):
        pod = self._live(uid)
        if not pod or pod["metadata"].get("deletionTimestamp") or pod["status"]["phase"] == "Succeeded":
            return
        annotations = pod["metadata"].get("annotations", {})
        waiting = annotations.get("lab/fails") or self.failing.get(pod["metadata"].get("labels", {}).get("app"), "")
        waiting = waiting or self.failing_nodes.get(pod["spec"]["nodeName"], "")
        self.started_at.setdefault(uid, time.monotonic())
        self.set_status(pod, "Running" if waiting in ("", "CrashLoopBackOff", "NotReady") else "Pending", waiting)
        if "lab/runs-for" in annotations:
            self._after(float(annotations["lab/runs-for"]), self._succeed, uid)

    def _succeed(self, uid):
        if pod := self._live(uid):
            self.set_status(pod, "Succeeded")

    def _finish(self, uid):
        if pod := self._live(uid):
            meta = pod["metadata"]
            lingers = float(meta.get("annotations", {}).get("lab/lingers", 0))
            if (lingers or meta.get("finalizers")) and pod["status"]["phase"] != "Succeeded":
                self.set_status(pod, "Failed")
            self._after(lingers, self._delete, meta)

    def _delete(self, meta):
        conditions = {"uid": meta["uid"]}
        self._client.delete("Pod", meta["name"], meta["namespace"], gracePeriodSeconds=0, preconditions=conditions)

    def _renew(self, name, life):
        if self.alive.get(name) is life:
            self._client.patch("Lease", name, {"spec": {"renewTime": now(".%f")}}, LEASES)
            self._after(self._renewal, self._renew, name, life)

    def _after(self, delay, action, *arguments):
        with self._wake:
            heapq.heappush(self._timers, (time.monotonic() + delay, next(self._order), action, arguments))
            self._wake.notify_all()

    def _work(self):
        while True:
            with self._wake:
                while not self._stopped and (not self._timers or self._timers[0][0] > time.monotonic()):
                    self._wake.wait(self._timers[0][0] - time.monotonic() if self._timers else None)
                if self._stopped:
                    return
                _, _, action, arguments = heapq.heappop(self._timers)
            try:
                action(*arguments)
            except (StatusError, *GONE_AWAY) as error:
                if getattr(error, "code", 500) >= 500:
                    self._after(0.2, action, *arguments)
