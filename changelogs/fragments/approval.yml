---
major_changes:
  - >-
    ``safeupgrade_report`` also writes the plan as JSON, and ``safeupgrade_approved_plan`` holds a run to such a plan.
    ``safeupgrade_staging`` refuses a run until the same upgrade has succeeded on another cluster.
breaking_changes:
  - >-
    The playbooks that run kubespray now write its output to a log file, which their first line names, and show only the
    plays, the nodes, failures and the summary. To see it all on the console again, add ``-v``.
minor_changes:
  - "``safeupgrade_cluster`` names the cluster in every message and page."
  - "A plan takes the version ``next``, and an allow rule takes a ``reason``."
  - The HTML and Markdown plans have the change number, the window, what stops the roll, and the way back.
  - "``kubespray_upgrade`` leaves out the downloads that ``kubespray_prepare`` has done."
  - >-
    If the checkout and the variables are unchanged, a rerun of ``kubespray_upgrade`` leaves finished workers out of the
    earlier plays, and does not restart etcd on finished nodes.
  - A plan warns if Ansible has too few forks for it.
bugfixes:
  - The estimate of the time left no longer takes a control-plane node's time for a worker's.
  - A playbook whose inventory could not be read no longer goes on with the cluster of the default kubeconfig.
  - With kubespray's old group names, ``kubespray_upgrade`` lacked the variables of ``k8s_cluster`` that the plan had.
