---
# One node of the first batch does not come back, so converge fails.
ansible:
  playbooks:
    verify: verify.yml
scenario:
  name: node_lost
