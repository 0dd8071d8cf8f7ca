---
# For safeupgrade_before_roll, safeupgrade_after_roll and safeupgrade_on_failure.
- name: Tell the team's chat
  ansible.builtin.uri:
    url: "{{ chat_url }}"
    method: POST
    body_format: json
    body:
      outcome: "{{ safeupgrade_outcome | default('started') }}"
      text: "{{ safeupgrade_cause | default('') }}\n{{ safeupgrade_summary | default('The upgrade has started.') }}"
  no_log: true  # the address of a chat's hook is a secret
