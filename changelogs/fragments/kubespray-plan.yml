---
major_changes:
  - >-
    Under kubespray, the plan refuses what kubespray's checks of the inventory would, lists each component's version now and
    afterwards, names the variables that no longer work, and prints the route over several releases.
  - >-
    The new playbook ``kubespray_prepare`` checks the hosts and downloads beforehand. Like ``kubespray_upgrade`` and
    ``kubeadm_upgrade``, it has the new kubelet, control plane and kube-proxy judge their settings before any drain.
breaking_changes:
  - >-
    The plan has the new blockers ``release_skipped``, ``component_downgrade``, ``component_skips``, ``component_replaced``,
    ``variable_ignored`` and ``setting_refused``. Run ``plan`` and ``kubespray_prepare`` before your window,
    and fix or allow them.
minor_changes:
  - The playbook ``kubespray_upgrade`` leaves the annotation ``safeupgrade.k8s/kubespray`` on each Node, with its release.
  - Under kubespray, the plan honours ``kubelet_fail_cgroup_v1``, and judges add-ons at the versions that the run installs.
