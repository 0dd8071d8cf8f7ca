---
major_changes:
  - The playbook ``kubespray_upgrade`` backs up etcd before its first change, and takes etcd's members one at a time.
  - The new playbook ``restore_etcd`` takes the etcd of a kubespray or kubeadm cluster back to one of the collection's backups.
  - After ``kubespray_upgrade``, the playbook ``roll_back`` puts a worker's kubelet and runtime back with no file of the user's.
breaking_changes:
  - >-
    The playbook ``kubespray_upgrade`` stops if it cannot save a snapshot of etcd. To go on without one, set
    ``safeupgrade_datastore_snapshot=false``.
  - >-
    Of the backups that ``kubeadm_upgrade`` makes from now on, only the three newest, the first of the latest roll
    and the last from before an upgrade are kept.
    Copy any other that you need elsewhere. Those of earlier releases are never deleted.
minor_changes:
  - Under ``kubespray_upgrade``, kube-proxy's pods are replaced in a rollout, and no longer deleted all at once.
  - etcd_member_info - the result says whether the member is the ``leader``.
