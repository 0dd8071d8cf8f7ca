---
# Each host took its snapshot at another moment, and all members must start from the same one.
- name: Fetch the snapshot
  ansible.builtin.fetch:
    src: "{{ __safeupgrade_restore.snapshot }}"
    dest: "{{ __safeupgrade_restore.local_copy }}"
    flat: true
  no_log: "{{ ansible_verbosity > 2 }}"  # The connection would print the snapshot.
  when: inventory_hostname == __safeupgrade_restore.source

- name: Build the new data of each member
  when: inventory_hostname in __safeupgrade_restore.members
  block:
    - name: Check that there is room
      safeupgrade.k8s.etcd_backup:
        part: make_room
        size: "{{ __safeupgrade_restore.size }}"
      register: __safeupgrade_room

    - name: Copy the snapshot
      ansible.builtin.copy:
        src: "{{ __safeupgrade_restore.local_copy }}"
        dest: "{{ __safeupgrade_room.path }}"
        mode: "0600"
        decrypt: false
      diff: false

    - name: Verify the snapshot, and unpack it
      safeupgrade.k8s.etcd_backup:
        part: unpack
        flags: "{{ __safeupgrade_restore.flags }}"
        bin_dir: "{{ bin_dir | default(omit) }}"

- name: Stop the control plane and etcd
  safeupgrade.k8s.etcd_backup:
    part: stop

- name: Start each member with its new data
  when: inventory_hostname in __safeupgrade_restore.members
  block:
    - name: Replace the data, and keep the old
      safeupgrade.k8s.etcd_backup:
        part: replace_data
        name: "{{ __safeupgrade_restore.suffix }}"

    - name: Start etcd
      safeupgrade.k8s.etcd_backup:
        part: start_etcd

    - name: Wait until the member is healthy
      safeupgrade.k8s.etcd_member_info:
        timeout: 10m
      register: __safeupgrade_restored_member
      failed_when: not __safeupgrade_restored_member.healthy

- name: Start the control plane, and wait until its API server is ready
  safeupgrade.k8s.etcd_backup:
    part: start_servers

- name: Say that it is done
  ansible.builtin.debug:
    msg: "etcd has the data of the backup {{ __safeupgrade_restore.backup }}, and the API servers are ready."
  run_once: true  # noqa: run-once[task]
