---
# Kubespray's restart the kubelet and the control plane, and Ansible would run them after the node is back.
- name: Run the handlers of the work
  ansible.builtin.meta: flush_handlers

- name: Join the nodes that are to return
  safeupgrade.k8s.roll_step:
    step: arrive
  register: __safeupgrade_arrival

- name: Run what comes before the uncordon
  ansible.builtin.include_tasks:
    file: before_uncordon.yml
    apply:
      tags: always  # only as far as this include itself is chosen
  when: __safeupgrade_arrival.has_interlude

- name: Verify the node, lift our cordon, and check the cluster
  safeupgrade.k8s.roll_step:
    step: bring_back
  register: __safeupgrade_return
  throttle: 1
  delegate_to: "{{ safeupgrade_delegate }}"
  become: "{{ __safeupgrade_become }}"

- name: Run what comes after the uncordon
  ansible.builtin.include_tasks:
    file: after_node.yml
    apply:
      tags: always
  when: __safeupgrade_return.has_more
