---
# Each variable is described in meta/argument_specs.yml.
pre_upgrade_drain: "{{ drain_nodes | default(true) }}"
pre_upgrade_timeout: "{{ drain_timeout | default('') }}"
pre_upgrade_wait_for_jobs: "0"
pre_upgrade_backup_dir: "~/.ansible/safeupgrade/pods"
pre_upgrade_avoid_nodes: []
pre_upgrade_skip_blocked: "{{ safeupgrade_skip_blocked | default(false) }}"
