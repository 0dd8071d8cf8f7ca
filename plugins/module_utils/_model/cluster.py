# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""A cluster's objects, typed and indexed."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any

from . import admission, data_plane, network, storage
from .budget import Budget, parse_budget
from .errors import UserError, did_you_mean
from .index import PodIndex, Pods, SelectorIndex
from .network_policy import PolicySelector, PolicyService, parse_network_policy, parse_other_policy, services_in_policy
from .node import Node, parse_node
from .pod import Pod, PodParser
from .raw import Json, Labels, Owner, dig, epoch, key_of
from .text import listed
from .version import Version, version_in
from .virtual_machine import VirtualMachine, parse_virtual_machine
from .workload import WORKLOAD_GROUPS, Workload, parse_workload

_NEWEST_KNOWN_MINOR = 35


class Cluster:
    """Tables are keyed by `namespace/name`, but pods and workloads by UID."""

    def __init__(self) -> None:
        self.server_version: Version | None = None
        self.unread: dict[str, str] = {}  # kind, and why it could not be read
        self.from_file = False
        self.now = 0.0  # when it was read
        self.own_pod = ""  # the name of the pod that this run is in
        self.is_partial = False  # a snapshot that plainly lacks most namespaces
        self.pods: dict[str, Pod] = {}
        self.index = PodIndex()
        self.workloads: dict[str, Workload] = {}
        self.nodes: dict[str, Node] = {}
        self.budgets: dict[str, Budget] = {}
        self.namespaces: dict[str, admission.Namespace] = {}
        self._limit_ranges: dict[str, list[admission.Limits]] = {}
        self.quotas: dict[str, admission.Quota] = {}
        self.priority_classes: dict[str, admission.PriorityClass] = {}
        self.runtime_classes: dict[str, admission.RuntimeClass] = {}
        self.claims: dict[str, storage.Claim] = {}
        self.volumes: dict[str, storage.Volume] = {}
        self.storage_classes: dict[str, storage.StorageClass] = {}
        self.capacities: dict[str, storage.StorageCapacity] = {}
        self.attachments: dict[str, storage.Attachment] = {}
        self.csi_nodes: dict[str, dict[str, int | None]] = {}
        self.services: dict[str, network.Service] = {}
        self.endpoint_slices: dict[str, network.EndpointSlice] = {}
        self.network_policies: dict[str, list[PolicySelector]] = {}
        self.other_policies: dict[str, list[PolicySelector]] = {}  # by kind and name
        self._policy_services: dict[PolicyService, str] = {}  # with one of those policies that refers to each
        self.api_services: dict[str, network.ApiService] = {}
        self.service_cidrs: dict[str, list[str]] = {}
        self.lease_renewals: dict[str, float] = {}
        self.lease_holders: set[str] = set()  # by name, which for a leader is its pod's
        self.virtual_machines: dict[str, VirtualMachine] = {}
        self.admission_refusals: dict[str, str] = {}  # by a pod's owner: why a dry run of a new pod was refused
        self.missing_references: dict[str, list[str]] = {}  # likewise: the ConfigMaps and Secrets that are gone
        self.unread_policies = ""  # the kind of another project's policies that may not be listed
        self.unchecked: dict[str, str] = {}  # by subject, what a live cluster was asked in vain
        self.volume_sizes: dict[tuple[str, str], int] = {}  # in bytes, by the pod's UID and the volume's name
        self.other_objects: dict[str, list[Json]] = {}  # by kind, what else a snapshot holds
        self.ignored_kinds: list[str] = []  # those of them that nothing reads
        self.has_no_nodes = False  # they may not be read, so every pod is presumed to fit
        self._mutating: dict[str, list[admission.Webhook]] = {}
        self._validating: dict[str, list[admission.Webhook]] = {}
        self._on_node: dict[str, Pods] = {}
        self._children: dict[str, dict[str, None]] = {}
        self._unknown_owners: dict[str, Workload] = {}
        self._pod_parser = PodParser()
        self._tables: dict[str, tuple[dict[str, Any], Callable[[Json], Any]]] = {
            "Node": (self.nodes, parse_node),
            "PodDisruptionBudget": (self.budgets, parse_budget),
            "Namespace": (self.namespaces, admission.parse_namespace),
            "LimitRange": (self._limit_ranges, admission.parse_limit_range),
            "ResourceQuota": (self.quotas, admission.parse_quota),
            "PriorityClass": (self.priority_classes, admission.parse_priority_class),
            "RuntimeClass": (self.runtime_classes, admission.parse_runtime_class),
            "MutatingWebhookConfiguration": (self._mutating, partial(admission.parse_webhooks, mutates=True)),
            "ValidatingWebhookConfiguration": (self._validating, partial(admission.parse_webhooks, mutates=False)),
            "PersistentVolumeClaim": (self.claims, storage.parse_claim),
            "PersistentVolume": (self.volumes, storage.parse_volume),
            "StorageClass": (self.storage_classes, storage.parse_storage_class),
            "CSIStorageCapacity": (self.capacities, storage.parse_capacity),
            "VolumeAttachment": (self.attachments, storage.parse_attachment),
            "CSINode": (self.csi_nodes, storage.parse_csi_node),
            "Service": (self.services, network.parse_service),
            "EndpointSlice": (self.endpoint_slices, network.parse_endpoint_slice),
            "NetworkPolicy": (self.network_policies, parse_network_policy),
            "APIService": (self.api_services, network.parse_api_service),
            "ServiceCIDR": (self.service_cidrs, lambda raw: dig(raw, "spec", "cidrs") or []),
            "VirtualMachineInstance": (self.virtual_machines, parse_virtual_machine),
            "Lease": (self.lease_renewals, lambda raw: epoch(dig(raw, "spec", "renewTime") or "")),
        }

    def put(self, kind: str, raw: Json, matched: frozenset[str] = frozenset()) -> None:
        """Adds or replaces an object. Kinds that no decision reads are passed over."""
        if kind == "Pod":
            self._put_pod(self._pod_parser.parse(raw), matched)
        elif kind in WORKLOAD_GROUPS:
            workload = parse_workload(kind, raw)
            self.workloads[workload.uid] = workload
            if workload.owner and kind == "ReplicaSet":
                self._children.setdefault(workload.owner.uid, {})[workload.uid] = None
        elif kind in self._tables:
            table, parse = self._tables[kind]
            table[key_of(raw)] = parse(raw)
            self._changed(kind)
        if kind == "Lease":  # Many programs add an underscore and a random part to their name.
            self.lease_holders.add((dig(raw, "spec", "holderIdentity") or "").partition("_")[0])

    def put_other_policy(self, raw: Json) -> None:
        """Adds a policy of another project, such as Calico or Istio."""
        name = f"{raw['kind']} {key_of(raw)}"
        self.other_policies[name] = parse_other_policy(raw)
        self._policy_services.update(dict.fromkeys(services_in_policy(raw), name))

    def drop(self, kind: str, key: str) -> None:
        """Forgets the object that `identity` gave this key."""
        if kind == "Pod":
            pod = self.pods.pop(key, None)
            if pod:
                self.index.remove(pod)
                del self._on_node[pod.node][pod]
        elif kind in WORKLOAD_GROUPS:
            self.workloads.pop(key, None)
        else:
            self._tables[kind][0].pop(key, None)
            self._changed(kind)

    @staticmethod
    def identity(kind: str, raw: Json) -> str:
        return str(raw["metadata"]["uid"]) if kind == "Pod" or kind in WORKLOAD_GROUPS else key_of(raw)

    def keys(self, kind: str) -> list[str]:
        if kind in WORKLOAD_GROUPS:
            return [uid for uid, workload in self.workloads.items() if workload.kind == kind]
        return list(self.pods if kind == "Pod" else self._tables[kind][0])

    def _put_pod(self, pod: Pod, matched: frozenset[str]) -> None:
        known = self.pods.get(pod.uid)
        if known:
            if known.version > pod.version:  # two watches can carry one pod, at different speeds
                return
            self.drop("Pod", pod.uid)
            if pod.owner is None and not pod.released:
                pod.owner = self._adopter(pod, self.workload_of(known))
        pod.matched = matched or (known.matched if known else matched)
        self.pods[pod.uid] = pod
        self.index.add(pod)
        self._on_node.setdefault(pod.node, {})[pod] = None

    def _adopter(self, pod: Pod, workload: Workload) -> Owner | None:
        """Returns the ReplicaSet that will adopt the pod, if any.

        A pod that a hand-over gives back has no owner until its ReplicaSet sees it, but it is no bare pod.
        """
        for uid in self._children.get(workload.uid, ()):
            replica_set = self.workloads.get(uid)
            if replica_set and replica_set.selector.matches(pod.labels):
                return Owner("ReplicaSet", replica_set.name, uid, "apps")
        return None

    def _changed(self, kind: str) -> None:
        stale = {"PodDisruptionBudget": "_budget_index", "EndpointSlice": "endpoints", "LimitRange": "limits"}.get(kind)
        if stale:
            self.__dict__.pop(stale, None)

    def require_nodes(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.nodes:
                hint = did_you_mean(name, self.nodes) or f" Its nodes are: {listed(sorted(self.nodes)) or 'none'}."
                raise UserError(f"The cluster has no node named '{name}'.{hint}")

    def pods_on(self, node: str, where: Callable[[Pod], bool] | None = None) -> list[Pod]:
        return sorted(filter(where, self._on_node.get(node, ())), key=lambda pod: (pod.namespace, pod.name))

    def workload_of(self, pod: Pod) -> Workload:
        """Returns the topmost controller that keeps the pod's count. A pod without one is its own workload."""
        if pod.released:
            owner = Owner(pod.released.kind, pod.released.deployment, pod.released.deployment_uid, "")
        elif pod.owner is None or pod.static:
            owner = Owner("Pod", pod.name, pod.uid, "")
        else:
            direct = self.workloads.get(pod.owner.uid)
            owner = direct.owner if direct and direct.owner and direct.kind == "ReplicaSet" else pod.owner
        known = self.workloads.get(owner.uid) or self._unknown_owners.get(owner.uid)
        if known is None:
            known = self._unknown_owners[owner.uid] = Workload(owner.kind, pod.namespace, owner.name, owner.uid)
        return known

    def is_unmanaged(self, pod: Pod) -> bool:
        """Says whether nothing would replace the pod: it has no controller, or that controller is gone."""
        owner = pod.owner
        if owner is None:
            return pod.released is None
        was_read = WORKLOAD_GROUPS.get(owner.kind) == owner.group and owner.kind not in self.unread
        return was_read and owner.uid not in self.workloads

    def owner_uids(self, workload: Workload) -> list[str]:
        return [workload.uid, *self._children.get(workload.uid, ())]

    def members(self, workload: Workload, index: PodIndex | None = None) -> list[Pod]:
        by_owner = (index or self.index).by_owner
        return [pod for uid in self.owner_uids(workload) for pod in by_owner.get(uid, ())]

    def ready_count(self, workload: Workload) -> int:
        """Counts its Ready pods. A pod in hand-over stands in for its replacement until it is withdrawn."""
        ready = sum(pod.healthy and not pod.is_withdrawn for pod in self.members(workload))
        return ready if workload.replicas is None else min(ready, workload.replicas)

    def budgets_of(self, pod: Pod) -> list[Budget]:
        return self._budget_index.matching(pod.namespace, pod.labels)

    def services_of(self, pod: Pod) -> list[network.Service]:
        """Returns the Services that select the pod, and those that it has been withdrawn from."""
        labels = {**pod.labels, **pod.released.withdrawn} if pod.released else pod.labels
        return self._service_index.matching(pod.namespace, labels)

    def policy_on(self, pod: Pod, key: str) -> str:
        """Names a policy that would see the pod otherwise, as its subject or as a peer, if it lacked this label."""
        without = {name: value for name, value in pod.labels.items() if name != key}
        for name, (namespace, selector) in self._policies_by_label.get(key, ()):
            if namespace in ("", pod.namespace) and selector.matches(pod.labels) != selector.matches(without):
                return name
        return ""

    def policy_on_service(self, service: network.Service) -> str:
        """Names a policy that refers to the Service, and so would see a pod otherwise once it is no endpoint."""
        for namespace in (service.namespace, ""):
            for name in (service.name, ""):
                if policy := self._policy_services.get(PolicyService(namespace, name)):
                    return policy
        return ""

    def namespace_labels(self, name: str) -> Labels:
        known = self.namespaces.get(name)
        return known.labels if known else {"kubernetes.io/metadata.name": name}

    def webhooks_for(self, resource: str, pod: Pod) -> list[admission.Webhook]:
        return [
            webhook
            for webhook in self.webhooks
            if resource in webhook.created
            and webhook.namespaces.matches(self.namespace_labels(pod.namespace))
            and webhook.objects.matches(pod.labels if resource == "pods" else {})
        ]

    def static_pods(self, component: str) -> list[Pod]:
        pods = self.index.namespaces.get("kube-system", ())
        return [pod for pod in pods if pod.static and pod.labels.get("component") == component]

    @cached_property
    def webhooks(self) -> list[admission.Webhook]:
        return [hook for table in (self._mutating, self._validating) for name in sorted(table) for hook in table[name]]

    @cached_property
    def file_services(self) -> set[str]:
        """The Services that volumes are mounted from."""
        servers = {volume.file_server for volume in self.volumes.values() if volume.file_server}
        servers.update(server for pod in self.pods.values() for server in pod.spec.volumes.file_servers)
        return {key for server in servers for key, service in self.services.items() if service.is_at(server)}

    @cached_property
    def daemon_sets(self) -> list[Workload]:
        daemons = (workload for workload in self.workloads.values() if workload.kind == "DaemonSet")
        return [daemon for daemon in daemons if daemon.template and not daemon.deleting]

    @cached_property
    def has_cilium(self) -> bool:
        return data_plane.has_cilium(self.daemon_sets)

    @cached_property
    def old_metallb_speakers(self) -> list[tuple[Workload, Version]]:
        """Lists the speakers that would announce a Service from a node that is excluded from the load balancers."""
        is_in_use = any(service.is_load_balancer for service in self.services.values())
        return list(data_plane.old_metallb_speakers(self.daemon_sets)) if is_in_use else []

    @cached_property
    def limits(self) -> dict[str, list[admission.Limits]]:
        """By namespace."""
        limits: dict[str, list[admission.Limits]] = {}
        for key, items in sorted(self._limit_ranges.items()):
            limits.setdefault(key.partition("/")[0], []).extend(items)
        return limits

    @cached_property
    def endpoints(self) -> dict[str, set[str]]:
        """Each Service's ready endpoints."""
        ready: dict[str, set[str]] = {}
        for endpoint_slice in self.endpoint_slices.values():
            ready.setdefault(endpoint_slice.service, set()).update(endpoint_slice.ready)
        return ready

    @cached_property
    def api_server_images(self) -> dict[str, Version]:
        """By node, the version in the image tag of the API server's mirror pod."""
        versions = {}
        for pod in self.static_pods("kube-apiserver"):
            if version := version_in(pod.image.tag):
                versions[pod.node] = version
        return versions

    @cached_property
    def api_versions(self) -> list[Version]:
        """Of every API server that shows, oldest first. A file has no server to ask, so there kubelets may stand in."""
        versions = {version for version in (*self.api_server_images.values(), self.server_version) if version}
        stand_ins = (version_in(node.kubelet_version) for node in self.nodes.values() if node.control_plane)
        return sorted(versions or {version for version in stand_ins if version})

    @cached_property
    def minor(self) -> int:
        return self.api_versions[-1].minor if self.api_versions else _NEWEST_KNOWN_MINOR

    @cached_property
    def _policies_by_label(self) -> dict[str, list[tuple[str, PolicySelector]]]:
        policies = {f"NetworkPolicy {key}": selectors for key, selectors in self.network_policies.items()}
        by_label: dict[str, list[tuple[str, PolicySelector]]] = {}
        for name, selectors in sorted({**policies, **self.other_policies}.items()):
            for item in selectors:
                for requirement in item.selector.requirements:
                    by_label.setdefault(requirement.key, []).append((name, item))
        return by_label

    @cached_property
    def _budget_index(self) -> SelectorIndex[Budget]:
        index: SelectorIndex[Budget] = SelectorIndex()
        for _, budget in sorted(self.budgets.items()):
            index.add(budget.namespace, budget.selector, budget)
        return index

    @cached_property
    def _service_index(self) -> SelectorIndex[network.Service]:
        index: SelectorIndex[network.Service] = SelectorIndex()
        for _, service in sorted(self.services.items()):
            index.add(service.namespace, service.selector, service)
        return index
