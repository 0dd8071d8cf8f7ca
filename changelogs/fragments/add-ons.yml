---
breaking_changes:
  - >-
    Under ``kubespray_upgrade``, ``--tags`` that select a restart of the runtime or the kubelet, such as
    ``container-engine`` or ``node``, now drain each node first. To keep the earlier behaviour, add
    ``--skip-tags pre-upgrade``.
  - >-
    Where kubespray's own playbook would stop the members of etcd together on the way to 3.6, the role ``preflight`` has
    the blocker ``etcd_outage``. Use ``kubespray_upgrade``, or accept it with an allow rule.
  - Under kubespray, no rule accepts ``etcd_version`` below 3.5.26, which kubespray itself refuses in the middle of its run.
  - >-
    Every static pod that was Ready before the work must be Ready after it, such as kube-vip. If the work removes one on
    purpose, allow ``static_pod`` for it.
bugfixes:
  - >-
    A workload that gets a new template during the work on the control plane, such as CoreDNS, stops the roll before the
    next node if its new pods fail. The new finding ``rollout_failed`` reports a failing pod where the old ones still
    serve.
  - >-
    A rollout that the roll has started is waited for as long as it makes progress. The health timeout counts from its
    last progress.
  - >-
    With kubespray, k3s and RKE2, the step from etcd 3.5.26 to 3.6 is a warning, and no longer a blocker that asks for a
    release which they lack.
  - The plan knows that k3s brings etcd 3.6 within 1.33.
