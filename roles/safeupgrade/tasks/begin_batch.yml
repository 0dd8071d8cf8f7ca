---
- name: Check that every earlier node is done
  safeupgrade.k8s.roll_step:
    step: begin_batch
  register: __safeupgrade_step
  delegate_to: "{{ safeupgrade_delegate }}"
  become: "{{ omit if __safeupgrade_become == 'inherit' else __safeupgrade_become }}"
  run_once: true  # noqa: run-once[task]

- name: Run what comes before the drain
  ansible.builtin.include_tasks:
    file: before_drain.yml
    apply:
      tags: always  # only as far as this include itself is chosen
  when: __safeupgrade_step.has_interlude | default(false)

- name: Forecast, cordon and drain the batch
  safeupgrade.k8s.roll_step:
    step: take_out
  register: pre_upgrade_result  # noqa: var-naming[no-role-prefix]
  delegate_to: "{{ safeupgrade_delegate }}"
  become: "{{ omit if __safeupgrade_become == 'inherit' else __safeupgrade_become }}"
  run_once: true  # noqa: run-once[task]
