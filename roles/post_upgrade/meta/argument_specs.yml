---
argument_specs:
  main:
    short_description: Verify a node, and return it to service
    version_added: 0.1.0
    description:
      - Waits until the node is healthy, lifts our cordon, then waits until nothing in the cluster is worse
        than before the drain. A sick node stays cordoned and stops the play.
      - It honours kubespray's Cilium wait, C(post_upgrade_hooks) and C(upgrade_node_post_upgrade_*) variables.
    options:
      post_upgrade_reboot_expected:
        description: Requires a new boot ID. The work on the node can set it as a fact.
        type: bool
        default: false
      post_upgrade_stable_for:
        description: How long the node must stay healthy. By default 15 seconds on the control plane, and no
          time on a worker.
        type: str
        default: ""
      post_upgrade_min_free_disk:
        description: The least free share of the node's disks.
        type: str
        default: 10%
