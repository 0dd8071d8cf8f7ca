---
bugfixes:
  - >-
    ``rke2_upgrade`` fetches the image archives by the names that RKE2 1.36 gives them, and replaces an archive that
    RKE2's install script had unpacked to a plain ``.tar``.
  - An agent of k3s or RKE2 keeps its old image archives, without which ``roll_back`` could not start it in an air gap.
  - >-
    ``kubeadm_upgrade`` no longer refuses a control-plane node in an air gap for lack of an etcd image that the upgrade
    never uses. In a resumed roll, it checks each node with the arguments of the command that the node will run.
  - The playbook ``plan`` is quicker on a large inventory.
