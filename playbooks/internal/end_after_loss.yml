---
# plugins/plugin_utils/_roll/last_play.py runs this. No task of it connects to the host.
- name: End the roll, which has lost every host of a wave
  hosts: "{{ __safeupgrade_first_host | default('localhost') }}"
  gather_facts: false
  tasks:
    - name: Sum up the roll
      ansible.builtin.import_role:
        name: safeupgrade.k8s.safeupgrade
        tasks_from: end
