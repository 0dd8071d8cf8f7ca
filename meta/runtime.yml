---
requires_ansible: ">=2.16.0"
action_groups:
  k8s:
    - cluster_health_check
    - node_capacity_check
    - node_health_check
    - pdb_guard
    - safe_drain
    - upgrade_plan
    - upgrade_state
