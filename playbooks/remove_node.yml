---
- name: Remove nodes from the cluster
  hosts: "{{ safeupgrade_hosts | default('localhost') }}"
  gather_facts: false
  roles:
    - safeupgrade.k8s.safeupgrade
  tasks:
    - name: Require the hosts to be named
      ansible.builtin.assert:
        that: inventory_hostname != 'localhost'
        fail_msg: Name the hosts to remove, with -e safeupgrade_hosts=NAME.
        quiet: true

    - name: Form kubespray's k8s_cluster group, whose variables do not exist until then
      ansible.builtin.group_by:
        key: k8s_cluster
      changed_when: false
      when: group_names | intersect(['kube_control_plane', 'kube_node']) | length > 0

    - name: Collect each host's settings
      safeupgrade.k8s.roll_step:
        step: settings_for_take_out

    - name: Forecast the removal, and drain the nodes on request
      safeupgrade.k8s.roll_step:
        step: drain_for_removal
      register: __safeupgrade_removal
      delegate_to: "{{ safeupgrade_delegate }}"
      become: "{{ omit if __safeupgrade_become == 'inherit' else __safeupgrade_become }}"
      run_once: true  # noqa: run-once[task]

    - name: Do the work on the node
      ansible.builtin.include_tasks: "{{ __safeupgrade_removal.task_file }}"
      when: inventory_hostname in __safeupgrade_removal.node_of and __safeupgrade_removal.task_file | length > 0

    - name: Run the work's handlers before the Node is deleted
      ansible.builtin.meta: flush_handlers

    - name: Delete the Node
      safeupgrade.k8s.roll_step:
        step: delete_node
      when: inventory_hostname in __safeupgrade_removal.node_of
      delegate_to: "{{ safeupgrade_delegate }}"
      become: "{{ omit if __safeupgrade_become == 'inherit' else __safeupgrade_become }}"
