---
# With read-only.yml, enough for safe_drain, the roles and the playbooks.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: safeupgrade-drain
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, watch, patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  # patch is for hand-overs, and delete for PodDisruptionBudgets that a rule allows.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, watch, patch, delete]
  - apiGroups: [""]
    resources: [pods/eviction, events]
    verbs: [create]
  - apiGroups: [""]
    resources: [replicationcontrollers, resourcequotas]
    verbs: [watch]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, watch]
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [get, watch]
  - apiGroups: [apps]
    resources: [replicasets, statefulsets]
    verbs: [watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [watch]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: safeupgrade-drain
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: safeupgrade-drain}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: safeupgrade}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: safeupgrade-lock
  namespace: kube-system
rules:
  # A drain locks the Lease safeupgrade-k8s. A roll keeps its state in safeupgrade-k8s-roll-DIGEST, and
  # resourceNames cannot match a prefix.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, get, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: safeupgrade-lock
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: safeupgrade-lock}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: safeupgrade}
