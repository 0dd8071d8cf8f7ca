---
- name: Load kubespray's role download
  ansible.builtin.include_role:
    name: download
    public: true
  tags: always  # The run's tags choose among its tasks.
