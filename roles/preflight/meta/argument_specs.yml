---
argument_specs:
  main:
    short_description: Check the cluster and forecast every node before anything changes
    version_added: 0.1.0
    description:
      - Run it once, in a play over all the nodes, without C(serial). It reports all blockers together. A problem
        that is already there is a warning, unless it endangers the control plane.
      - It sets C(preflight_baseline), against which later batches are held.
    options:
      preflight_plan:
        description: A result of M(safeupgrade.k8s.upgrade_plan) to use, in place of forecasting each node
          alone.
        type: dict
        default: {}
      preflight_fail_on:
        description: The least severity that stops the play.
        type: str
        choices:
          - blocker
          - warning
          - never
        default: blocker
      preflight_serial:
        description: The C(serial) of the play that will take the workers, so that its batches are forecast.
        type: raw
        default: 1
        version_added: 0.2.0
