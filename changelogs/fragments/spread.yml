---
major_changes:
  - >-
    A roll ends with a rebalance, which moves pods back to the zones and nodes that it has emptied, and names as
    ``spread_lost`` what it cannot restore. To turn it off, set ``safeupgrade_rebalance=false``.
  - The forecast, the drain and the health check count the Ready endpoints of each port of each Service, as ``service_down``.
  - The pods of an Argo Rollout are handed over.
breaking_changes:
  - >-
    Unless you set a timeout, a drain now waits for a pod's whole grace period, and for up to three hours for a Job that an
    eviction would fail. For the earlier bounds, set ``pre_upgrade_timeout: 360s``, or ``timeout: 10m`` for ``safe_drain``.
  - >-
    If the cluster runs Argo Rollouts, apply ``docs/rbac/read-only.yml`` and ``docs/rbac/drain.yml`` again. Until then their
    pods are evicted as before, with the warning ``not_checked``.
minor_changes:
  - A node that waits for a Job stays cordoned while the roll works elsewhere.
  - A leader's node goes after those of its siblings.
  - A plan warns where a quorum may be in one zone during the roll, and says how long Jobs and grace periods can take.
bugfixes:
  - A roll whose last nodes are done under ``--limit`` is closed, and no longer leaves its marks on the other nodes.
  - Going zone by zone no longer makes a blocker in a cluster that is nearly full.
  - A controller with no Service that can run only on the only server is a warning, and no longer a blocker.
