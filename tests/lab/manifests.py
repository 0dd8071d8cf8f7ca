"""Short ways to write the objects that tests need."""

import uuid

from .client import api_version
from .kubelets import node_condition

CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"


def make(kind, name, namespace=None, labels=None, annotations=None, **rest):
    meta = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations}
    return {"apiVersion": api_version(kind), "kind": kind, "metadata": {k: v for k, v in meta.items() if v}, **rest}


def node(name, *, cpu="4", memory="8Gi", pods=110, labels=None, taints=(), version="v1.33.4", resources=None):
    room = {"cpu": cpu, "memory": memory, "pods": str(pods), **(resources or {})}
    info = {"kubeletVersion": version, "containerRuntimeVersion": "containerd://2.1.4", "bootID": str(uuid.uuid4())}
    status = {"capacity": room, "allocatable": room, "nodeInfo": info, "conditions": [node_condition("Ready", True)]}
    return make("Node", name, labels={HOSTNAME: name, **(labels or {})}, spec={"taints": list(taints)}, status=status)


def control_plane_node(name, *, tainted=True, **options):
    taints = [{"key": CONTROL_PLANE, "effect": "NoSchedule"}] if tainted else []
    return node(name, labels={CONTROL_PLANE: ""}, taints=taints, **options)


def container(name="main", cpu=None, memory=None, **rest):
    requests = {key: value for key, value in (("cpu", cpu), ("memory", memory)) if value}
    return {"name": name, "image": "lab.invalid/app", "resources": {"requests": requests}, **rest}


def template(
    app, *, cpu=None, memory=None, labels=None, annotations=None, empty_dirs=None, claim=None, lab=None, **spec
):
    """`lab` sets the simulated kubelet's behaviour, and `empty_dirs` maps a mount path to its medium."""
    main = container(cpu=cpu, memory=memory)
    sources = {path: {"emptyDir": {"medium": medium}} for path, medium in (empty_dirs or {}).items()}
    sources |= {"/data": {"persistentVolumeClaim": {"claimName": claim}}} if claim else {}
    if sources:
        spec["volumes"] = [{"name": f"v{number}", **source} for number, source in enumerate(sources.values())]
        main["volumeMounts"] = [{"name": f"v{number}", "mountPath": path} for number, path in enumerate(sources)]
    annotations = {**(annotations or {}), **{f"lab/{key}": str(value) for key, value in (lab or {}).items()}}
    meta = {"labels": {"app": app, **(labels or {})}, "annotations": annotations}
    return {"metadata": meta, "spec": {"containers": [main], **spec}}


def pod(name, on=None, namespace="default", app=None, **options):
    body = template(app or name, **options, **({"nodeName": on} if on else {}))
    return make("Pod", name, namespace, **body["metadata"], spec=body["spec"])


def workload(kind, name, namespace="default", own=None, **options):
    selector = {} if kind == "Job" else {"selector": {"matchLabels": {"app": name}}}
    return make(kind, name, namespace, spec={**selector, "template": template(name, **options), **(own or {})})


def deployment(name, replicas=1, own=None, **options):
    return workload("Deployment", name, own={"replicas": replicas, **(own or {})}, **options)


def stateful_set(name, replicas=1, own=None, **options):
    return workload("StatefulSet", name, own={"replicas": replicas, "serviceName": name, **(own or {})}, **options)


def daemon_set(name, **options):
    return workload("DaemonSet", name, tolerations=[{"operator": "Exists"}], **options)


def job(name, own=None, **options):
    return workload("Job", name, own=own, restartPolicy="Never", **options)


def static_pod(component, on, **options):
    mirror = {"kubernetes.io/config.mirror": "lab"}
    labels = {"component": component, "tier": "control-plane"}
    return pod(f"{component}-{on}", on, "kube-system", labels=labels, annotations=mirror, **options)


def quota(**hard):
    return make("ResourceQuota", "quota", spec={"hard": hard})


def budget(app, namespace="default", name=None, selector=None, **limits):
    spec = {"selector": {"matchLabels": selector or {"app": app}}, **limits}
    return make("PodDisruptionBudget", name or app, namespace, spec=spec)


def service(app, namespace="default", **selector):
    return make("Service", app, namespace, spec={"selector": {"app": app, **selector}, "ports": [{"port": 443}]})


def apart(app, key=HOSTNAME, kind="podAntiAffinity"):
    term = {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key}
    return {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def spread(app, key=HOSTNAME, **rest):
    rule = {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule"}
    return [{**rule, "labelSelector": {"matchLabels": {"app": app}}, **rest}]


def volume(
    name, namespace="default", *, claim=None, modes=("ReadWriteOnce",), within=None, driver="lab.csi", labels=None
):
    """A volume and its claim, bound from the start. `within` is the label and values of the nodes that reach it."""
    claim, shared = claim or name, {"accessModes": list(modes), "storageClassName": ""}
    spec = {**shared, "capacity": {"storage": "1Gi"}, "csi": {"driver": driver, "volumeHandle": name}}
    spec["claimRef"] = {"namespace": namespace, "name": claim}
    if within:
        term = {"matchExpressions": [{"key": within[0], "operator": "In", "values": list(within[1:])}]}
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
    wanted = {**shared, "resources": {"requests": {"storage": "1Gi"}}, "volumeName": name}
    return make("PersistentVolume", name, labels=labels, spec=spec), make(
        "PersistentVolumeClaim", claim, namespace, spec=wanted
    )


def webhook(name, resource="pods", policy="Fail", **rest):
    hook = {
        "name": f"{name}.lab.invalid",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": policy,
        "timeoutSeconds": 2,
        "clientConfig": {"service": {"namespace": "default", "name": name}},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "default"}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": [resource]}],
    }
    return make("ValidatingWebhookConfiguration", name, webhooks=[{**hook, **rest}])


def istiod(**options):
    """As Istio's charts install it: one replica, a budget that needs it, an HPA, and an in-memory emptyDir."""
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "istiod"}
    autoscaler = {"scaleTargetRef": target, "minReplicas": 1, "maxReplicas": 5}
    mounts = {"/var/run/secrets/istio-dns": "Memory"}
    return (
        deployment("istiod", namespace="istio-system", cpu="500m", empty_dirs=mounts, **options),
        budget("istiod", "istio-system", minAvailable=1),
        service("istiod", "istio-system"),
        make("HorizontalPodAutoscaler", "istiod", "istio-system", spec=autoscaler),
    )
