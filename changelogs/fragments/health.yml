---
breaking_changes:
  - >-
    A pool that matches no worker is the blocker ``pool_empty``, and no longer the warning ``rule_unused``. Allow that
    code for a pool that can be empty.
  - A snapshot that holds no pods is a ``not_checked`` blocker, and its plan gives no verdict on outages and losses.
minor_changes:
  - >-
    A plan has one of three verdicts, ``ready``, ``attention`` and ``blocked``, each with its colour. ``upgrade_plan``
    returns it as ``verdict``.
  - The tables know Cilium 1.20, etcd 3.7, and the beta APIs that Kubernetes removes from 1.34 to 1.38.
bugfixes:
  - A pod that fails on the canary and nowhere else stops the roll at once, whatever the health timeout.
  - One reboot in service of a node that has had the work stops the roll.
  - A Job's pod that cannot start on a node that has had the work stops the roll.
  - >-
    The plan's canary is an ordinary worker of its pool. It passes over one with a taint, rare hardware, a running Job
    or a long grace period.
  - A worker that joins the cluster during a roll does not stop it while it comes up.
  - The message of ``etcd_quorum`` says when a healthy member counts as absent for its cordon.
  - The gate ``longhorn`` keeps its last verdict on a volume while that is detached.
  - >-
    The gate ``rook-ceph`` waits only for the health checks that concern redundancy, and for ``HEALTH_ERR``. It warns of
    the others by name.
  - The gate ``rabbitmq`` only warns of a ``quorumStatus`` that is ``unavailable``.
  - A Helm release with a Workload or a PodGroup of ``scheduling.k8s.io/v1beta1`` is not said to hold a removed API.
