---
minor_changes:
  - An emptyDir volume is judged by general signs of scratch, so stock charts need far fewer allow rules.
  - An allow rule can name one ``volume``.
  - The findings ``hostpath_data``, ``vm_shutdown`` and ``admission_refuses`` are new.
  - The plan gives its verdict first, names its context and server, and lists pod moves on request
    (``safeupgrade_list_moves``).
  - A snapshot can be several outputs joined with ``>>``, or that of ``kubectl cluster-info dump``.
bugfixes:
  - A kubeconfig means what it means to kubectl. With several files in ``KUBECONFIG``, the first current context counts.
  - A hand-over survives an annotation on its Deployment, and a pod in hand-over is never taken for an unmanaged pod.
  - A hand-over that admission refuses, or whose new pod waits for a leader's Lease, fails early with that cause.
  - A hand-over no longer starts in the moment before a ResourceQuota reports the last new pod.
  - The next drain waits while Ceph recovers.
