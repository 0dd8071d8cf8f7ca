---
breaking_changes:
  - >-
    Apply ``docs/rbac/drain.yml`` again before the next roll. A roll keeps its state in a Lease of its own, and needs
    ``get``, ``patch`` and ``delete`` on Leases of any name in ``kube-system``. Without them it is refused before it
    changes anything. The plan and ``safe_drain`` work with the earlier rights.
  - >-
    If the cluster runs kured, also apply ``docs/rbac/kured.yml``. A roll needs ``get`` and ``patch`` on kured's
    DaemonSet.
minor_changes:
  - >-
    A roll holds kured's lock, so that kured reboots no node meanwhile. The lock of a run that was killed expires after
    four hours, and a lock that an administrator has set is left alone.
  - >-
    Where a canary can get no application's pod, a short-lived pod from the pause image must start on it. This needs
    ``create`` on pods in ``kube-system``, which the manifests leave out. Without it, the roll says that no pod was tried.
