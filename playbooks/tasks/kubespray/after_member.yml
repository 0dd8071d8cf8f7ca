---
- name: Ask the member which version it runs
  safeupgrade.k8s.roll_step:
    step: ask_etcd
  register: __safeupgrade_member_report
  become: true

# Kubespray restarts a member only in the run that replaces its files.
- name: Restart a member that an interrupted run has left on its old version
  ansible.builtin.systemd_service:
    name: etcd
    state: restarted
  become: true
  timeout: 900
  when:
    - etcd_version is defined
    - __safeupgrade_member_report.version not in ['', etcd_version.lstrip('v')]
