---
major_changes:
  - ansible-core 2.16 and later, and kubespray v2.26 and later, are supported. So is kubespray as a collection.
  - The task files ``k3s_upgrade``, ``rke2_upgrade`` and ``microk8s_upgrade`` are new, and tested only against stand-ins.
  - The playbooks ``stepwise_upgrade``, ``remove_node`` and ``kubespray_remove_node`` are new.
  - Before the first drain, ``kubeadm_upgrade`` downloads, pulls images, backs up etcd and checks each node. It refuses
    to lose an edit by hand unless a rule allows ``edit_lost``.
minor_changes:
  - The plan reports cgroup v1, an old container runtime, ending feature gates, ``gitRepo`` volumes and a full disk.
  - With ``patch_and_reboot_only_if_needed``, a node that needs nothing is not drained.
  - The preflight forecasts the batches of kubespray's ``serial``, and its ``calico_rr`` hosts.
bugfixes:
  - No kubelet is planned to skip a minor version.
  - With kubespray's ``--tags`` for a system upgrade alone, no node waits for a new kubelet.
  - The task file ``kubeadm_upgrade`` refreshes apt's signing key, reads ``.sources`` files, and refuses an unknown
    package manager.
