---
# converge is refused by preflight. side_effect runs the same upgrade with the override.
ansible:
  playbooks:
    side_effect: override.yml
scenario:
  name: blocker
