"""A stand-in for the controller of Argo Rollouts: the objects that it would have written. The ReplicaSets are real.

It follows createDesiredReplicaSet in rollout/sync.go, and switchServiceSelector in rollout/service.go.
"""

import copy

from tests.lab import manifests as m

HASH = "rollouts-pod-template-hash"


def definition():
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "argoproj.io",
        "scope": "Namespaced",
        "names": {"kind": "Rollout", "plural": "rollouts"},
        "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": schema}],
    }
    return m.make("CustomResourceDefinition", "rollouts.argoproj.io", spec=spec)


def rollout(name, stable, canary=0, strategy=None, selector=None, **options):
    """With so many pods of each version."""
    own = {"replicas": stable, "strategy": strategy or {"canary": {"steps": [{"setWeight": 25}, {"pause": {}}]}}}
    item = m.workload("Rollout", name, own=own, labels=selector, **options)
    item["spec"]["selector"]["matchLabels"] |= selector or {}
    item["status"] = {
        "observedGeneration": "1",  # Argo writes it as text.
        "stableRS": "stable",
        "currentPodHash": "canary" if canary else "stable",
        "replicas": stable + canary,
        "updatedReplicas": canary or stable,
    }
    return item


def replica_set(owner, version, replicas):
    spec = copy.deepcopy({key: owner["spec"][key] for key in ("selector", "template")})
    spec["selector"]["matchLabels"][HASH] = spec["template"]["metadata"]["labels"][HASH] = version
    meta = owner["metadata"]
    item = m.make("ReplicaSet", f"{meta['name']}-{version}", "default", spec=spec | {"replicas": replicas})
    reference = {"apiVersion": owner["apiVersion"], "kind": "Rollout", "name": meta["name"], "uid": meta["uid"]}
    item["metadata"]["ownerReferences"] = [reference | {"controller": True, "blockOwnerDeletion": True}]
    return item


def service(app, version):
    item = m.service(app, **{HASH: version})
    item["metadata"]["name"] = f"{app}-{version}"
    return item
