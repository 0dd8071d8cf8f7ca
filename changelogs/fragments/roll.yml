---
breaking_changes:
  - >-
    The record, the status, the notifications and ``safeupgrade_cause`` no longer hold the output of a task that failed,
    which could quote a secret. They give its name, its host and its return code. If you read the error there, keep the
    run's console output instead, as with ``ANSIBLE_LOG_PATH``. Earlier records are left as they are, so check those.
  - >-
    A second start of a roll that is running on any of the same hosts is refused. After a run was killed on another
    machine, add ``-e safeupgrade_take_over=true``, even if it held no node.
  - >-
    ``remove_node`` and ``kubespray_remove_node`` now honour the controls: hooks, the window, gates, Prometheus, silences,
    notifications and the record. Unset those that a removal should not have. They refuse ``safeupgrade_report`` and
    ``safeupgrade_list_moves``.
  - >-
    ``roll_back`` refuses a task file that the inventory names, since that is the upgrade's. Name the file that undoes it
    with ``-e safeupgrade_tasks=FILE``.
  - >-
    ``recover`` and ``upgrade_state`` leave a node cordoned that a finished ``safe_drain`` has taken out. Return it with
    ``safe_drain`` and ``state=uncordoned``.
minor_changes:
  - A roll's state is in a Lease, and no longer on the first node. A roll that release 0.3.0 left unfinished is resumed.
  - The summary, the notifications and ``status`` count the nodes, outages and losses of all of a roll's runs.
  - After a canary's soak, the roll waits until any new alert that is pending has cleared or fired.
  - With ``patch_and_reboot_only_if_needed``, the plan has only the nodes that need patches.
  - A warning is printed when it arises, as well as in the summary.
bugfixes:
  - The playbook ``kubespray_remove_node`` removed the node although ``safeupgrade_apply`` was false.
  - A pause, a kill or ``safeupgrade_max_waves`` let the next run go on without trying the canary.
  - A run with ``--limit`` went past a canary that had failed, and made a paused roll forget the nodes that it finished.
  - Where ``safeupgrade_after_node`` had failed or was cut off, no later run repeated it.
  - The canary got pods before the gates and the metrics had been asked, and from nodes whose hook had not agreed.
  - The canary's trial could lift the cordon of another run.
  - A request to pause was missed while the run was planning, or after the first node had been deleted.
  - A wave that had waited for a blocker could start after ``safeupgrade_stop_after``, or after a request to pause.
  - A play with the strategy ``free`` or ``host_pinned`` crashed, and is now refused.
  - The summary names a Job whose pod was evicted, and a node that ``post_upgrade`` verified though it was never drained.
