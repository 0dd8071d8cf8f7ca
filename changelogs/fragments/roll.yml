---
major_changes:
  - A roll owns the nodes that it takes out, stops when a host is lost, and ends with a summary of every node.
  - A roll asks etcd's members for their health, and takes a member out only if the quorum survives.
minor_changes:
  - Every due host must answer, and the task file must parse, before the first drain (``safeupgrade_check_hosts``).
  - A node that an unfinished roll has finished is left out of a rerun for three days (``safeupgrade_resume_within``).
  - The plan checks the cluster's health too.
  - The module ``etcd_member_info`` and the variables ``safeupgrade_etcd``, ``safeupgrade_kubectl`` and
    ``safeupgrade_take_over`` are new.
bugfixes:
  - Allow rules in an inventory accept blockers that concern the whole cluster.
  - A control-plane node is due until its API server has the wanted version, and a build such as ``+k3s2`` counts.
  - A node that holds only etcd is treated as part of the control plane.
  - A task file that is not found is an error, even if its name resembles that of a shipped one.
  - pdb_guard - ``state=relaxed`` changes nothing while another PDB blocks, whatever ``fail_on`` says.
  - safe_drain - a run that was started to ignore Ctrl-C, such as a script's background job, is not interrupted by it.
  - safe_drain - an unknown node in ``overrides`` is an error, and an override's timeout applies only to its own node.
