---
minor_changes:
  - >-
    A roll is refused before its first cordon on an ansible-core that lacks a private name which it relies on, and an
    ansible-core newer than the newest tested gets a warning. The playbooks ``plan``, ``status``, ``pause`` and
    ``recover`` work without the patches to ansible-core.
bugfixes:
  - After a lost SSH reply, a delegated drain could delete an unmanaged pod whose manifest it had not saved.
  - A second checkout of kubespray in one run got the roles of the first.
  - An exception with no message kept a roll from being ended.
  - The playbook ``kubespray_upgrade`` failed where Ansible's default strategy was not ``linear``.
  - A step on a delegated host starts again by itself if that host or the controller was too busy to answer for 20 seconds.
