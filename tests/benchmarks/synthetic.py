"""A large cluster, as kubectl would print it: 30 pods a node, five to a Deployment with a budget."""

from heapq import heappop, heappush

from tests.lab import manifests as m

PODS_A_NODE, REPLICAS = 30, 5
_TIME = "2026-01-01T00:00:00Z"


def _stamped(item, uid, owner=None):
    item["metadata"] |= {"uid": uid, "resourceVersion": "1", "creationTimestamp": _TIME, "generation": 1}
    if owner:
        reference = {key: owner[key] for key in ("apiVersion", "kind")} | {
            key: owner["metadata"][key] for key in ("name", "uid")
        }
        item["metadata"]["ownerReferences"] = [{**reference, "controller": True, "blockOwnerDeletion": True}]
    return item


def _pod(replica_set, number, node):
    """With what the server and a kubelet add to every pod."""
    template, meta = replica_set["spec"]["template"], replica_set["metadata"]
    token = f"kube-api-access-{number:05}"
    mount = {"name": token, "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "readOnly": True}
    sources = [
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {
            "downwardAPI": {
                "items": [{"path": "namespace", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}}]
            }
        },
    ]
    tolerance = {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
    spec = {
        **template["spec"],
        "containers": [
            {**template["spec"]["containers"][0], "volumeMounts": [mount], "imagePullPolicy": "IfNotPresent"}
        ],
        "volumes": [{"name": token, "projected": {"defaultMode": 420, "sources": sources}}],
        "tolerations": [{"key": f"node.kubernetes.io/{key}", **tolerance} for key in ("not-ready", "unreachable")],
        "nodeName": node,
        "priority": 0,
        "restartPolicy": "Always",
        "schedulerName": "default-scheduler",
        "dnsPolicy": "ClusterFirst",
        "serviceAccountName": "default",
        "terminationGracePeriodSeconds": 30,
    }
    stages = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    state = {"name": "main", "ready": True, "restartCount": 0, "state": {"running": {"startedAt": _TIME}}}
    status = {
        "phase": "Running",
        "conditions": [
            {"type": stage, "status": "True", "lastProbeTime": None, "lastTransitionTime": _TIME} for stage in stages
        ],
        "containerStatuses": [{**state, "image": "lab.invalid/app", "containerID": f"containerd://{number:064x}"}],
    }
    pod = m.make(
        "Pod", f"{meta['name']}-{number}", meta["namespace"], template["metadata"]["labels"], spec=spec, status=status
    )
    return _stamped(pod, f"pod-{number}", replica_set)


def _cpu(number):
    return 100 + 50 * (number % 7)


def _cpu_with_large_pods(number):
    """One application in twenty has pods of up to 2 CPUs."""
    return _cpu(number) if number % 20 else 500 * (1 + number // 20 % 4)


def _app(number, places, cpu, **constraints):
    app, namespace = f"app-{number}", f"team-{number // 100}"
    options = {
        "namespace": namespace,
        "cpu": f"{cpu}m",
        "memory": f"{256 * (1 + number % 5)}Mi",
        **constraints,
    }
    counts = {"observedGeneration": 1, "replicas": REPLICAS, "updatedReplicas": REPLICAS, "readyReplicas": REPLICAS}
    deployment = _stamped(m.deployment(app, REPLICAS, **options) | {"status": counts}, f"deployment-{number}")
    replica_set = m.workload(
        "ReplicaSet", app, own={"replicas": REPLICAS}, labels={"pod-template-hash": "5d4f"}, **options
    )
    yield from (deployment, _stamped(replica_set, f"set-{number}", deployment))
    yield _stamped(m.budget(app, namespace, maxUnavailable=1), f"budget-{number}")
    for replica, place in enumerate(places):
        yield _pod(replica_set, number * REPLICAS + replica, f"w{place:04}")


def _nodes(count, cpu):
    for number in range(count):
        node = m.node(f"w{number:04}", cpu=cpu, memory="64Gi", labels={m.ZONE: "abc"[number % 3]})
        yield _stamped(node, f"node-{number}")


def objects(nodes):
    """With room to spare. A quarter of the apps have anti-affinity."""
    yield from _nodes(nodes, "16")
    for number in range(nodes * PODS_A_NODE // REPLICAS):
        places = [(number * 7 + replica * (1 + number % 13)) % nodes for replica in range(REPLICAS)]
        yield from _app(
            number, places, _cpu(number), **({"affinity": m.apart(f"app-{number}")} if number % 4 == 0 else {})
        )


def full_objects(nodes, load, has_large_pods=False):
    """With that share of the CPU requested. A third of the apps have anti-affinity, and a third a hard spread."""
    apps, cpu_of = range(nodes * PODS_A_NODE // REPLICAS), _cpu_with_large_pods if has_large_pods else _cpu
    yield from _nodes(nodes, f"{round(sum(map(cpu_of, apps)) * REPLICAS / nodes / load)}m")
    zones = [[(0, place) for place in range(zone, nodes, 3)] for zone in range(3)]  # heaps of (CPU requested, node)
    for number in sorted(apps, key=cpu_of, reverse=True) if has_large_pods else apps:
        taken = [heappop(zones[(number + replica) % 3]) for replica in range(REPLICAS)]
        for used, place in taken:
            heappush(zones[place % 3], (used + cpu_of(number), place))
        app, key = f"app-{number}", m.ZONE if number % 2 else m.HOSTNAME
        constraints = ({"affinity": m.apart(app)}, {"topologySpreadConstraints": m.spread(app, key)}, {})[number % 3]
        yield from _app(number, [place for _, place in taken], cpu_of(number), **constraints)
