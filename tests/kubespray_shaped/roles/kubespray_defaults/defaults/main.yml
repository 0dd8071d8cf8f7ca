---
kube_version: 1.34.3  # noqa: var-naming[no-role-prefix]
