"""Small random clusters that mix the rules of budgets, admission and the scheduler.

Many share one control plane: each has its own namespace, its own nodes and its own topology keys.
"""

from random import Random

from tests.lab import manifests as m
from tests.lab.kubelets import node_condition

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_LIMITS = [
    *({"minAvailable": value} for value in (0, 1, 1, 2, "34%", "50%", "80%", "100%")),
    *({"maxUnavailable": value} for value in (0, 1, 1, 1, 1, 2, "10%", "50%")),
    {},
]


class Scene:
    def __init__(self, seed, slot):
        self.seed, self.namespace, self.random = seed, f"s{slot}", Random(seed)
        self._host, self._zone = f"lab.invalid/host-{slot}", f"lab.invalid/zone-{slot}"
        self.node_names = [f"{self.namespace}-n{number}" for number in range(self.random.randint(3, 5))]
        self.apps = [f"{self.namespace}-{letter}" for letter in "abcd"[: self.random.randint(2, 4)]]
        self.nodes = [self._node(name) for name in self.node_names]
        self.first = []  # what the workloads need
        self.workloads = [self._workload(app) for app in self.apps]

    def _chance(self, share):
        return self.random.random() < share

    def _node(self, name):
        pick = self.random.choice
        labels = {"scene": self.namespace, self._host: name, "disk": pick(("ssd", "ssd", "hdd")), "rank": pick("1579")}
        if self._chance(0.93):
            labels[self._zone] = labels[m.ZONE] = pick("aabbc")
        taints = [{"key": "team", "value": pick("xy"), "effect": pick(("NoSchedule", "PreferNoSchedule"))}]
        return m.node(
            name,
            cpu=pick(("2", "4", "4", "8")),
            memory=pick(("4Gi", "8Gi", "6e9")),
            pods=pick((3, 6, 110, 110)),
            labels=labels,
            taints=taints if self._chance(0.15) else [],
            resources={"lab.invalid/gpu": pick("12")} if self._chance(0.6) else None,
        )

    def _workload(self, app):
        pick, replicas = self.random.choice, self.random.randint(1, 3)
        spec = {"namespace": self.namespace, "nodeSelector": {"scene": self.namespace}, "affinity": {}}
        spec["containers"] = [
            m.container(cpu=pick((None, "100m", "0.5", "900m")), memory=pick((None, "256Mi", "1.5Gi")))
        ]
        spec["labels"] = {"tier": pick(("front", "back"))}
        traits = [
            self._resources,
            self._placement,
            self._neighbours,
            self._spread,
            self._ports,
            self._volume,
            self._classes,
        ]
        for trait in traits:
            if self._chance(0.2):
                trait(app, spec)
        # As under a real kubelet, a pod outlasts the making of its replacement, and ends before it is deleted.
        spec["lab"] = {"stop": 0.5, "lingers": 0.5}
        if self._chance(0.04):
            spec["lab"]["fails"] = pick(("CrashLoopBackOff", "ImagePullBackOff"))
        if self._chance(0.04):
            return m.job(app, {"backoffLimit": 0}, **spec)  # a retry would wait out ten seconds of backoff
        if self._chance(0.25):
            return m.stateful_set(app, replicas, {"podManagementPolicy": pick(("OrderedReady", "Parallel"))}, **spec)
        return m.deployment(app, replicas, **spec)

    def _resources(self, app, spec):
        main, kind = spec["containers"][0], self.random.randrange(5)
        if kind == 0:
            main["resources"] = {"limits": {"cpu": "1100m"}}  # which becomes the request
        elif kind == 1:
            main["resources"]["limits"] = {"lab.invalid/gpu": "1"}
        elif kind == 2:
            spec["resources"] = {"requests": {"cpu": "1500m"}}  # dropped by servers that lack the feature
        else:
            containers = [m.container("sidecar", "400m", restartPolicy="Always"), m.container("init", "1300m")]
            spec["initContainers"] = self.random.sample(containers, self.random.randint(1, 2))

    def _placement(self, app, spec):
        pick = self.random.choice
        expressions = [
            ("disk", "In", ["ssd"]),
            ("disk", "NotIn", ["hdd"]),
            ("rank", "Gt", ["4"]),
            ("rank", "Lt", ["8"]),
        ]
        expressions += [(self._zone, "Exists", []), ("absent", "DoesNotExist", [])]
        terms = [
            {"matchExpressions": [dict(zip(("key", "operator", "values"), pick(expressions), strict=True))]},
            {
                "matchFields": [
                    {"key": "metadata.name", "operator": pick(("In", "NotIn")), "values": [pick(self.node_names)]}
                ]
            },
        ]
        spec["affinity"]["nodeAffinity"] = {_REQUIRED: {"nodeSelectorTerms": self.random.sample(terms, pick((1, 2)))}}
        if self._chance(0.6):
            spec["tolerations"] = [pick(({"key": "team", "operator": "Exists"}, {"key": "team", "value": "x"}))]

    def _neighbours(self, app, spec):
        pick = self.random.choice
        selector = pick(({"app": app}, {"app": app}, {"app": pick(self.apps)}, {"tier": "back"}))
        term = {"labelSelector": {"matchLabels": selector}, "topologyKey": pick((self._host, self._host, self._zone))}
        term |= pick(({}, {}, {"namespaceSelector": {}}, {"matchLabelKeys": ["pod-template-hash"]}))
        spec["affinity"][pick(("podAntiAffinity", "podAntiAffinity", "podAffinity"))] = {_REQUIRED: [term]}

    def _spread(self, app, spec):
        pick = self.random.choice
        extras = [{"maxSkew": 2}, {"nodeTaintsPolicy": "Honor"}, {"nodeAffinityPolicy": "Ignore"}, {"minDomains": 3}]
        extras += [{"matchLabelKeys": ["pod-template-hash"]}, {"labelSelector": {"matchLabels": {"tier": "front"}}}, {}]
        keys = self.random.sample((self._host, self._zone), pick((1, 1, 2)))
        spec["topologySpreadConstraints"] = [rule for key in keys for rule in m.spread(app, key, **pick(extras))]

    def _ports(self, app, spec):
        port = {"containerPort": 80, "protocol": self.random.choice(("TCP", "TCP", "UDP"))}
        if self._chance(0.3):
            spec["hostNetwork"] = True
        else:
            port |= {"hostPort": 80, **self.random.choice(({}, {"hostIP": "127.0.0.1"}, {"hostIP": "127.0.0.2"}))}
        self.random.choice(spec["containers"] + spec.get("initContainers", []))["ports"] = [port]

    def _volume(self, app, spec):
        pick = self.random.choice
        reach = pick(
            (
                {},
                {},
                {"within": (self._host, pick(self.node_names))},
                {"within": (self._zone, "a", "b")},
                {"labels": {m.ZONE: "a__c"}},
            )
        )
        modes = [pick(("ReadWriteOnce", "ReadWriteMany", "ReadWriteMany", "ReadWriteOncePod"))]
        self.first += m.volume(app, self.namespace, modes=modes, **reach)
        spec["claim"] = app
        if not any(item["kind"] == "CSINode" for item in self.first):
            for name in self.node_names:
                driver = {"name": "lab.csi", "nodeID": name, "allocatable": {"count": pick((0, 1, 1, 8))}}
                self.first.append(m.make("CSINode", name, spec={"drivers": [driver]}))

    def _classes(self, app, spec):
        if self._chance(0.5):
            self.first.append(m.make("RuntimeClass", app, handler="lab", overhead={"podFixed": {"cpu": "700m"}}))
            spec["runtimeClassName"] = app
        else:
            policy = self.random.choice(("PreemptLowerPriority", "Never"))
            self.first.append(m.make("PriorityClass", app, value=100, preemptionPolicy=policy))
            spec["priorityClassName"] = app

    def complicate(self, lab, pods):
        """What comes once the pods run, so that a replacement meets other conditions than its pod did."""
        pick, namespace = self.random.choice, self.namespace
        for app in self.apps:
            if self._chance(0.45):
                selector = {"tier": "front"} if self._chance(0.12) else None
                policy = {"unhealthyPodEvictionPolicy": "AlwaysAllow"} if self._chance(0.2) else {}
                lab.create(m.budget(app, namespace, selector=selector, **pick(_LIMITS), **policy))
        running = [pod for pod in pods if pod["status"]["phase"] == "Running"]
        if running and self._chance(0.15):
            lab.kubelets.set_status(pick(running), "Running", "CrashLoopBackOff")
        if self._chance(0.4):
            lab.create(m.pod(f"{namespace}-filler", pick(self.node_names), namespace, cpu=pick(("1", "1700m", "3"))))
        if self._chance(0.1):
            lab.kubelets.report(pick(self.node_names), node_condition(pick(("DiskPressure", "PIDPressure")), True))
        if self._chance(0.12):
            limit = pick(({"defaultRequest": {"cpu": "1500m"}}, {"min": {"cpu": "200m"}}, {"max": {"memory": "1Gi"}}))
            lab.create(m.make("LimitRange", "limits", namespace, spec={"limits": [{"type": "Container", **limit}]}))
        if self._chance(0.12):
            hard = pick(({"pods": str(len(pods) + pick((-1, 1, 2)))}, {"requests.cpu": pick(("3", "20"))}))
            scopes = pick(([], [], ["NotBestEffort"], ["Terminating"]))
            lab.create(m.make("ResourceQuota", "quota", namespace, spec={"hard": hard, "scopes": scopes}))
        if self._chance(0.1):
            lab.api.delete("PriorityClass", pick(self.apps))
