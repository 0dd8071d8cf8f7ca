---
- name: Collect what is expected of each node
  safeupgrade.k8s.roll_step:
    step: settings_for_bring_back
  register: __safeupgrade_settings

- name: Run what comes before the uncordon
  ansible.builtin.include_tasks:
    file: before_uncordon.yml
    apply:
      tags: always  # only as far as this include itself is chosen
  when: __safeupgrade_settings.has_interlude

- name: Verify the node, lift our cordon, and check the cluster
  safeupgrade.k8s.roll_step:
    step: bring_back
  register: __safeupgrade_return
  delegate_to: "{{ safeupgrade_delegate }}"
  become: "{{ omit if __safeupgrade_become == 'inherit' else __safeupgrade_become }}"
  throttle: 1
  any_errors_fatal: true
