---
# tests/molecule/test_scenarios.py starts the lab, sets each scene, and runs these scenarios with `make molecule`.
prerun: false
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${LAB_INVENTORY}
        - --extra-vars=serial=2
  playbooks:
    converge: ../shared/upgrade.yml
    verify: ../shared/verify.yml
scenario:
  converge_sequence: [converge]
  test_sequence: [converge, verify]
