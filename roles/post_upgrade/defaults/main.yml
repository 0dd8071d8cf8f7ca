---
# Each variable is described in meta/argument_specs.yml.
post_upgrade_reboot_expected: false
post_upgrade_stable_for: ""
post_upgrade_min_free_disk: "10%"
