---
# Each variable is described in meta/argument_specs.yml.
preflight_plan: {}
preflight_fail_on: "blocker"
preflight_serial: 1
