---
argument_specs:
  main:
    short_description: Take the hosts of a batch out of service
    version_added: 0.1.0
    description:
      - Checks the cluster, judges the hosts of a C(serial) batch as one removal, cordons them together and
        drains them side by side. If they cannot go together, it says which C(serial) would work.
      - It sets C(needs_cordoning) as kubespray's role does, and C(pre_upgrade_result). It honours kubespray's
        C(drain_*) and C(upgrade_node_*) variables.
    options:
      pre_upgrade_drain:
        description: With V(false), the node is cordoned and its pods stay, as a single-node cluster needs.
          By default C(drain_nodes), or V(true).
        type: bool
      pre_upgrade_timeout:
        description: >-
          The drain's timeout. By default C(drain_timeout). With neither, a drain has six minutes, beside the time that pods
          take to stop within their grace periods, and a node waits for up to three hours for a Job.
        type: str
      pre_upgrade_wait_for_jobs:
        description: Time that running Jobs get to finish.
        type: str
        default: '0'
      pre_upgrade_backup_dir:
        description: Directory on the controller for the manifests of unmanaged pods.
        type: str
        default: ~/.ansible/safeupgrade/pods
      pre_upgrade_avoid_nodes:
        description: Nodes that are still to be upgraded, which pods should not move to.
        type: list
        elements: str
        default: []
      pre_upgrade_skip_blocked:
        description: Ends the play for a host that has a blocker. By default C(safeupgrade_skip_blocked). A node
          of the control plane is never left out.
        type: bool
