---
# With read-only.yml and drain.yml, enough for the playbook remove_node.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: safeupgrade-remove
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: safeupgrade-remove
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: safeupgrade-remove}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: safeupgrade}
