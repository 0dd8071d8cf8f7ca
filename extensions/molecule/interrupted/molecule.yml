---
# prepare leaves a node drained, as a run that was cut short would.
ansible:
  playbooks:
    prepare: prepare.yml
scenario:
  name: interrupted
  test_sequence: [prepare, converge, verify]
