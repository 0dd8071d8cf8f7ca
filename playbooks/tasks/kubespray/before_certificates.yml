---
# The play still runs, since it sets facts that the network plugins read.
- name: Keep the certificates that an earlier run of this roll has renewed
  ansible.builtin.set_fact:
    force_etcd_cert_refresh: false
  when: lookup('safeupgrade.k8s.roll_state', 'is_etcd_finished')
