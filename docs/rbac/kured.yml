---
# With read-only.yml and drain.yml, lets a roll hold kured's lock.
# The namespace and the name are those of kured's --ds-namespace and --ds-name.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: safeupgrade-kured
  namespace: kube-system
rules:
  - apiGroups: [apps]
    resources: [daemonsets]
    resourceNames: [kured]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: safeupgrade-kured
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: safeupgrade-kured}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: safeupgrade}
