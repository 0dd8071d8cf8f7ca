---
- name: Form kubespray's groups
  ansible.builtin.import_playbook: internal/kubespray_groups.yml

- name: Plan the upgrade
  hosts: "{{ lookup('safeupgrade.k8s.cluster_hosts', 'nodes') }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Read kubespray's defaults, such as its kube_version, where it is at hand
      ansible.builtin.include_role:
        name: "{{ __safeupgrade_defaults }}"
        public: true
        apply:
          when: false
      vars:
        __safeupgrade_defaults: "{{ lookup('safeupgrade.k8s.kubespray', 'defaults_role', errors='ignore') }}"
      when: "'kube_control_plane' in groups and not safeupgrade_tasks | default('') and __safeupgrade_defaults is truthy"
      run_once: true  # A public role gives its defaults to every host of the play.

    - name: Plan the upgrade
      ansible.builtin.import_role:
        name: safeupgrade.k8s.safeupgrade
        tasks_from: plan
      vars:
        __safeupgrade_driver: plan
