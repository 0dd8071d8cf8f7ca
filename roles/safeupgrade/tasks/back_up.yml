---
- name: Save a snapshot of etcd, with its certificates and /etc/kubernetes
  safeupgrade.k8s.playbook_step:
    step: back_up_etcd
  when: safeupgrade_datastore_snapshot | bool
