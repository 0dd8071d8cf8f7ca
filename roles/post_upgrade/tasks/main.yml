---
- name: Verify the node and return it
  any_errors_fatal: true
  module_defaults:
    group/safeupgrade.k8s.k8s: "{{ __safeupgrade_connection }}"
  block:
    # The cordon remembers how strong the displaced workloads were, so this is as good as one from before the drain.
    - name: Take a baseline, where pre_upgrade ran in an earlier run
      safeupgrade.k8s.cluster_health_check:
        fail_on: never
        tolerate_existing: true
        timeout: "{{ 0 if ansible_check_mode else safeupgrade_health_timeout }}"
      register: __post_upgrade_health_now
      delegate_to: "{{ safeupgrade_delegate }}"
      become: "{{ omit if __safeupgrade_is_remote | bool else false }}"
      run_once: true  # noqa: run-once[task]
      when: __safeupgrade_health_before is undefined

    # Its blockers stop the play further down, once the healthy nodes of the batch are back in service.
    - name: Wait until the node is really back
      safeupgrade.k8s.node_health_check:
        node: "{{ safeupgrade_node }}"
        kubelet_version: "{{ '' if ansible_check_mode else safeupgrade_kube_version }}"
        kubelet_config: "{{ {} if ansible_check_mode else safeupgrade_kubelet_config }}"
        reboot_expected: "{{ post_upgrade_reboot_expected | bool and not ansible_check_mode }}"
        stable_for: "{{ post_upgrade_stable_for }}"
        min_free_disk: "{{ post_upgrade_min_free_disk }}"
        baseline: "{{ __post_upgrade_baseline }}"
        allow: "{{ safeupgrade_allow }}"
        timeout: "{{ 0 if ansible_check_mode else safeupgrade_health_timeout }}"
        fail_on: never
      register: __post_upgrade_node
      delegate_to: "{{ safeupgrade_delegate }}"
      become: "{{ omit if __safeupgrade_is_remote | bool else false }}"

    - name: Wait for Cilium
      safeupgrade.k8s.node_health_check:
        node: "{{ safeupgrade_node }}"
        required_pods: [k8s-app=cilium]
        stable_for: 0
        min_free_disk: 0
        baseline: "{{ __post_upgrade_baseline }}"
        allow: "{{ safeupgrade_allow }}"
        timeout: "{{ upgrade_post_cilium_wait_timeout | default('120s') }}"
        fail_on: never
      register: __post_upgrade_cilium
      delegate_to: "{{ safeupgrade_delegate }}"
      become: "{{ omit if __safeupgrade_is_remote | bool else false }}"
      when: __post_upgrade_node.safe and kube_network_plugin | default('') == 'cilium'

    - name: Confirm the uncordon, or pause before it
      ansible.builtin.pause:
        prompt: "{{ 'Ready to uncordon ' ~ ansible_play_batch | join(', ') ~ '?' if asks | bool else omit }}"
        seconds: "{{ omit if asks | bool else upgrade_node_post_upgrade_pause_seconds }}"
      vars:
        asks: "{{ upgrade_node_post_upgrade_confirm | default(false) }}"
      when: asks | bool or upgrade_node_post_upgrade_pause_seconds | default(0) | int > 0

    - name: Run the hooks before the uncordon
      ansible.builtin.include_tasks: "{{ item }}"
      loop: "{{ post_upgrade_hooks | default([]) }}"
      when: __post_upgrade_is_healthy | bool

    - name: Lift our cordon
      safeupgrade.k8s.safe_drain:
        node: "{{ safeupgrade_node }}"
        state: uncordoned
      delegate_to: "{{ safeupgrade_delegate }}"
      become: "{{ omit if __safeupgrade_is_remote | bool else false }}"
      when: __post_upgrade_is_healthy | bool

    - name: Stop at a node that is not back
      safeupgrade.k8s.report:
        title: "{{ safeupgrade_node }} is not back, and stays cordoned"
        results: ["{{ __post_upgrade_node }}", "{{ __post_upgrade_cilium }}"]
      when: not __post_upgrade_is_healthy | bool

    # Only now: pods that are tied to the node cannot return before the uncordon.
    - name: Wait until nothing is worse than before the drain
      safeupgrade.k8s.cluster_health_check:
        baseline: "{{ __post_upgrade_baseline }}"
        allow: "{{ safeupgrade_allow }}"
        timeout: "{{ 0 if ansible_check_mode else safeupgrade_health_timeout }}"
      delegate_to: "{{ safeupgrade_delegate }}"
      become: "{{ omit if __safeupgrade_is_remote | bool else false }}"
      run_once: true  # noqa: run-once[task]
