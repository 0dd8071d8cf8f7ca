---
# A snapshot is of no use without the server's token, which encrypts part of it.
- name: Look at the server's files
  ansible.builtin.stat:
    path: "{{ __rancher_server }}/{{ item }}"
    get_checksum: false
  loop: [token, db/etcd/config, db/state.db]
  register: __rancher_files
  failed_when: item == 'token' and not __rancher_files.stat.exists

- name: Name the backup
  ansible.builtin.set_fact:
    __rancher_backup: "{{ safeupgrade_node_backup_dir }}/{{ now(utc=true, fmt='%Y%m%dT%H%M%SZ') }}"

- name: Make its directory
  ansible.builtin.file:
    path: "{{ __rancher_backup }}"
    state: directory
    mode: "0700"

- name: Save the token
  ansible.builtin.copy:
    src: "{{ __rancher_server }}/token"
    dest: "{{ __rancher_backup }}/token"
    remote_src: true
    mode: "0600"
  diff: false

- name: Save a snapshot of etcd
  ansible.builtin.command:
    argv: ["{{ __rancher_program.stdout }}", etcd-snapshot, save, --name, before-upgrade,
           --data-dir, "{{ __rancher_server | dirname }}"]
  changed_when: true
  timeout: 1800
  when: safeupgrade_datastore_snapshot | bool and __rancher_files.results[1].stat.exists

# SQLite's own backup gives a whole copy of a database that is in use.
- name: Save a copy of the SQLite database
  ansible.builtin.command:
    argv:
      - "{{ ansible_facts.python.executable }}"
      - -c
      - import os, sqlite3, sys; os.umask(0o77); sqlite3.connect(sys.argv[1]).backup(sqlite3.connect(sys.argv[2]))
      - "{{ __rancher_server }}/db/state.db"
      - "{{ __rancher_backup }}/state.db"
  changed_when: true
  timeout: 1800
  when:
    - safeupgrade_datastore_snapshot | bool
    - __rancher_files.results[2].stat.exists and not __rancher_files.results[1].stat.exists

- name: Say that the datastore is elsewhere
  ansible.builtin.debug:
    msg: "warning: {{ inventory_hostname }} holds no datastore. If yours is an external database, back it up yourself."
  when: not __rancher_files.results[1].stat.exists and not __rancher_files.results[2].stat.exists
