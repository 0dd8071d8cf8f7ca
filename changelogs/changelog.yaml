---
ancestor: null
releases:
  0.1.0:
    changes:
      release_summary: The first release.
  0.2.0:
    changes:
      bugfixes:
        - A control-plane node is due until its API server has the wanted version,
          and a build such as ``+k3s2`` counts.
        - A hand-over no longer starts in the moment before a ResourceQuota reports
          the last new pod.
        - A hand-over survives an annotation on its Deployment, and a pod in hand-over
          is never taken for an unmanaged pod.
        - A hand-over that admission refuses, or whose new pod waits for a leader's
          Lease, fails early with that cause.
        - A kubeconfig means what it means to kubectl. With several files in ``KUBECONFIG``,
          the first current context counts.
        - A node that holds only etcd is treated as part of the control plane.
        - A resumed roll does not overwrite the first plan's report.
        - A task file that is not found is an error, even if its name resembles that
          of a shipped one.
        - Allow rules in an inventory accept blockers that concern the whole cluster.
        - No kubelet is planned to skip a minor version.
        - The next drain waits while Ceph recovers.
        - The task file ``kubeadm_upgrade`` refreshes apt's signing key, reads ``.sources``
          files, and refuses an unknown package manager.
        - With kubespray's ``--tags`` for a system upgrade alone, no node waits for
          a new kubelet.
        - pdb_guard - ``state=relaxed`` changes nothing while another PDB blocks,
          whatever ``fail_on`` says.
        - safe_drain - a run that was started to ignore Ctrl-C, such as a script's
          background job, is not interrupted by it.
        - safe_drain - an unknown node in ``overrides`` is an error, and an override's
          timeout applies only to its own node.
      major_changes:
        - A roll asks etcd's members for their health, and takes a member out only
          if the quorum survives.
        - A roll has hooks, a maintenance window, soak times, a check of Prometheus,
          silences in Alertmanager, and a record. The playbook ``pause`` asks it to
          pause.
        - A roll owns the nodes that it takes out, stops when a host is lost, and
          ends with a summary of every node.
        - Before the first drain, ``kubeadm_upgrade`` downloads, pulls images, backs
          up etcd and checks each node. It refuses to lose an edit by hand unless
          a rule allows ``edit_lost``.
        - The playbooks ``stepwise_upgrade``, ``remove_node`` and ``kubespray_remove_node``
          are new.
        - The task files ``k3s_upgrade``, ``rke2_upgrade`` and ``microk8s_upgrade``
          are new, and tested only against stand-ins.
        - ansible-core 2.16 and later, and kubespray v2.26 and later, are supported.
          So is kubespray as a collection.
      minor_changes:
        - A node that an unfinished roll has finished is left out of a rerun for three
          days (``safeupgrade_resume_within``).
        - A plan for a nearly full cluster takes seconds, and shows progress if it
          takes long.
        - A roll makes fewer requests and prints less, and its writes for each node
          do not grow with the cluster.
        - A snapshot can be several outputs joined with ``>>``, or that of ``kubectl
          cluster-info dump``.
        - An allow rule can name one ``volume``.
        - An emptyDir volume is judged by general signs of scratch, so stock charts
          need far fewer allow rules.
        - Each wave says which of how many it is and the time left, and AWX gets the
          summary as an artifact.
        - Every due host must answer, and the task file must parse, before the first
          drain (``safeupgrade_check_hosts``).
        - Messages say PDB where they said budget. The codes of findings are unchanged.
        - The findings ``hostpath_data``, ``vm_shutdown`` and ``admission_refuses``
          are new.
        - The module ``etcd_member_info`` and the variables ``safeupgrade_etcd``,
          ``safeupgrade_kubectl`` and ``safeupgrade_take_over`` are new.
        - The plan checks the cluster's health too.
        - The plan gives its verdict first, names its context and server, and lists
          pod moves on request (``safeupgrade_list_moves``).
        - The plan reports cgroup v1, an old container runtime, ending feature gates,
          ``gitRepo`` volumes and a full disk.
        - The preflight forecasts the batches of kubespray's ``serial``, and its ``calico_rr``
          hosts.
        - With ``patch_and_reboot_only_if_needed``, a node that needs nothing is not
          drained.
      release_summary: A roll that can be left alone, with the controls of a production
        change, for more distributions.
    fragments:
      - production.yml
      - real-clusters.yml
      - roll.yml
      - summary.yml
      - whole-upgrade.yml
    modules:
      - description: Ask the etcd member on a host how it and the other members are
        name: etcd_member_info
        namespace: ''
      - description: Prepare a kubeadm node for its upgrade
        name: kubeadm_node
        namespace: ''
      - description: Do one part of a roll on the host that talks to the API server
        name: roll_operation
        namespace: ''
      - description: Take the next step of a roll
        name: roll_step
        namespace: ''
    plugins:
      lookup:
        - description: Find the nodes and the first server in the inventory of a known
            project
          name: cluster_hosts
          namespace: null
        - description: Find kubespray's files
          name: kubespray
          namespace: null
        - description: Tell the playbooks and the roles how the roll stands
          name: roll_state
          namespace: null
    release_date: '2026-12-29'
  0.3.0:
    changes:
      breaking_changes:
        - A drain waits for a pod that runs once, if an eviction would fail its run,
          and blocks at its timeout. To have it evicted, allow ``job_interrupted``.
        - A removal takes no wildcard. To remove more nodes than a wave holds, give
          their number in ``safeupgrade_remove_count``.
        - A setting that cannot be honoured is refused. Correct misspelt ``safeupgrade_``
          variables, give those that hold for the whole run one value for all hosts,
          and keep ``safeupgrade_tasks`` out of the variables of a kubespray run.
        - A time of day in ``safeupgrade_stop_after`` must be within 16 hours. For
          a later one, give the date too.
        - A wave stays within one zone. For the wider waves of before, set ``safeupgrade_by_zone``
          to false.
        - Harm that was a warning, or was not seen, is a blocker that an allow rule
          accepts. That concerns ``do_not_evict``, ``pod_preempts``, ``pod_waits_for_node``
          for a batch, ``emptydir_data`` and ``hostpath_data``, and the new ``claim_deleted``,
          ``image_changes``, ``pod_cannot_start``, ``node_resources`` and ``etcd_version``.
          Run the plan, and fix or accept each.
        - In a cluster with one of those operators, the controller needs the Python
          package jmespath, and the run needs to list the operator's objects. Install
          the package, and apply ``docs/rbac/read-only.yml`` again.
        - The least rights now include ``get`` on ConfigMaps. Apply ``docs/rbac/read-only.yml``
          again, or expect a ``not_checked`` warning.
        - The roles obey the controls that your variables set. If those are meant
          only for ``rolling_upgrade``, move them to that command. A rerun of a play
          that stopped skips the nodes that it finished, unless ``safeupgrade_resume_within``
          is 0.
        - The task file ``patch_and_reboot`` leaves Kubernetes and the container runtime
          alone. To have them patched, set ``patch_and_reboot_exclude`` to an empty
          list.
      bugfixes:
        - A dump of only two namespaces is not called safe.
        - A file server is evicted after the pods that mount from it.
        - A host pattern that matches nothing, or tags that select no work, fail the
          run.
        - A k3s or RKE2 cluster with several servers passes the plan, since etcd is
          asked on its HTTP port.
        - A member of etcd that another tool has cordoned counts as out.
        - A run refuses to drain the node that it is itself a pod on.
        - A webhook that cannot be called counts as refusing a replacement.
        - From kubeadm 1.34, a runtime socket other than the default is no ``edit_lost``.
        - Hooks that run on hosts can be set for a group or a host.
        - No decrypted value is written to disk, and ``safeupgrade_on_failure`` has
          the run's facts and passwords after a lost wave.
        - Prometheus does not pass with a partial answer, a failing rule or no rules.
          An alert whose pod or exporter has moved is not new, and ``KubeVersionMismatch``
          is ignored while the version changes.
        - RKE2's RPM repository is found whatever its file is called, and an empty
          backup of MicroK8s is refused.
        - The backup in ``examples/production`` is of the cluster that is rolled.
        - The playbook ``kubespray_upgrade`` only plans if ``safeupgrade_apply`` is
          false.
        - The playbook ``pause`` says so if no roll is running, and then leaves nothing
          on the cluster.
        - The role ``post_upgrade`` runs pending handlers first. Kubespray's restarted
          the control plane after the node was verified.
        - Under ``kubespray_upgrade``, kubeadm no longer fails with ``CreateJob``
          because a new kubelet has restarted the controller manager.
        - With ``patch_and_reboot_only_if_needed``, a Debian node that has a newer
          kernel than it runs is rebooted.
      major_changes:
        - A plan begins with the readiness of add-ons, Helm releases, certificates
          and etcd, and takes a version such as 1.35.
        - A pod behind a Service that has no ``preStop`` hook is handed over, and
          leaves its Services 5 seconds before it is evicted. A drained node leaves
          the load balancers. Set ``safeupgrade_traffic_delay`` to change that time,
          or to 0 for neither.
        - A roll stops at pods that keep failing on upgraded nodes, and at a node
          that offers less than before. It goes on past trouble that cannot be its
          doing, puts a worker with a new blocker off, and skips one that has been
          deleted.
        - A roll waits for Longhorn, Rook Ceph, CloudNativePG, ECK, RabbitMQ and Percona
          XtraDB to have their data in sync. The variable ``safeupgrade_gates`` adds
          conditions on any kind of object.
        - Hooks, the window, pausing, soaks, Prometheus, silences, the record and
          the summary work under ``kubespray_upgrade`` and in a play of your own.
          The role ``finish`` is new.
        - The canary gets some pods, and is soaked for 60 seconds by default. If it
          fails, it is cordoned and named. For no wait, set ``safeupgrade_canary_soak``
          to 0.
        - The console has one line with a time for each thing that happens to a node.
          The collection's own tasks show only with ``-v``.
        - The playbook ``kubespray_upgrade`` needs no ``export``, takes its batches
          from the plan, checks the cluster after each of kubespray's plays, and drains
          no finished node again. The playbook ``plan`` plans that run.
        - The playbook ``status`` says where a roll is, and the playbook ``roll_back``
          takes workers back.
        - The variable ``safeupgrade_notify`` posts to webhooks. A lost batch, a failed
          role, Ctrl-C, a hang-up and SIGTERM each close the record, end the silences
          and notify.
        - The variable ``safeupgrade_pools`` gives sets of workers their own turn,
          width, canary and soak.
      minor_changes:
        - A drain hands pods over where their PodDisruptionBudget would need six rounds
          or more.
        - A pause has an author and a reason. The record has the operator, ``safeupgrade_change``
          and the gates that passed.
        - A paused roll can be resumed for 30 days, and workers whose marks have lapsed
          go last.
        - The control plane goes in the inventory's order.
        - The examples are installed with the Python package.
        - The hook ``safeupgrade_after_node`` also runs after a drain that was refused
          or undone, if ``safeupgrade_before_drain`` had run. If yours is only for
          finished nodes, test that ``safeupgrade_outcome`` is ``done``.
        - The least rights include listing the policies of Cilium, Calico, Antrea,
          Istio and Linkerd. Apply ``docs/rbac/read-only.yml`` again, or no pod is
          withdrawn in a cluster that has one of those.
        - The module ``pdb_guard`` takes ``namespace``, and then needs only the role
          ``view`` there.
        - The plan lists the blockers that rules have accepted, and offers no rule
          for what can break the control plane.
        - The plan lists the workloads that may still lose requests.
        - The settings for Prometheus and Alertmanager take ``headers``.
        - The summary and the plan open with the verdict. The plan estimates the duration,
          and its page draws the waves.
        - The task file ``kubeadm_upgrade`` runs kubeadm's own checks before the first
          drain.
        - The task files for k3s and RKE2 replace a node's image archives. If you
          do that yourself, set ``rancher_upgrade_images`` to false.
        - The task files for kubeadm, RKE2 and patching stop an API server gracefully
          before they restart it.
        - Waves count the pods that wait for their node or stay on it, also those
          of DaemonSets.
        - While a roll has a node out, Karpenter and the cluster autoscaler are kept
          from removing it. The plan warns of kured.
      release_summary: A kubespray upgrade that can be left alone, with default settings.
        Before your first roll with this release, follow the upgrade steps below and
        run the plan.
    fragments:
      - fleet.yml
      - one-engine.yml
      - readiness.yml
      - safe-defaults.yml
      - summary.yml
      - traffic.yml
    modules:
      - description: Take a step of the collection's playbooks that is no step of
          a roll
        name: playbook_step
        namespace: ''
      - description: Keep the files that an upgrade replaces on a worker, and put
          them back
        name: previous_files
        namespace: ''
    objects:
      role:
        - description: Check the cluster a last time, and end the roll
          name: finish
          namespace: null
    release_date: '2026-12-30'
  0.4.0:
    changes:
      breaking_changes:
        - A pool that matches no worker is the blocker ``pool_empty``, and no longer
          the warning ``rule_unused``. Allow that code for a pool that can be empty.
        - A second start of a roll that is running on any of the same hosts is refused.
          After a run was killed on another machine, add ``-e safeupgrade_take_over=true``,
          even if it held no node.
        - A snapshot that holds no pods is a ``not_checked`` blocker, and its plan
          gives no verdict on outages and losses.
        - Apply ``docs/rbac/drain.yml`` again before the next roll. A roll keeps its
          state in a Lease of its own, and needs ``get``, ``patch`` and ``delete``
          on Leases of any name in ``kube-system``. Without them it is refused before
          it changes anything. The plan and ``safe_drain`` work with the earlier rights.
        - Every static pod that was Ready before the work must be Ready after it,
          such as kube-vip. If the work removes one on purpose, allow ``static_pod``
          for it.
        - If the cluster runs Argo Rollouts, apply ``docs/rbac/read-only.yml`` and
          ``docs/rbac/drain.yml`` again. Until then their pods are evicted as before,
          with the warning ``not_checked``.
        - If the cluster runs kured, also apply ``docs/rbac/kured.yml``. A roll needs
          ``get`` and ``patch`` on kured's DaemonSet.
        - Of the backups that ``kubeadm_upgrade`` makes from now on, only the three
          newest, the first of the latest roll and the last from before an upgrade
          are kept. Copy any other that you need elsewhere. Those of earlier releases
          are never deleted.
        - The plan has the new blockers ``release_skipped``, ``component_downgrade``,
          ``component_skips``, ``component_replaced``, ``variable_ignored`` and ``setting_refused``.
          Run ``plan`` and ``kubespray_prepare`` before your window, and fix or allow
          them.
        - The playbook ``kubespray_upgrade`` stops if it cannot save a snapshot of
          etcd. To go on without one, set ``safeupgrade_datastore_snapshot=false``.
        - The playbooks that run kubespray now write its output to a log file, which
          their first line names, and show only the plays, the nodes, failures and
          the summary. To see it all on the console again, add ``-v``.
        - The record, the status, the notifications and ``safeupgrade_cause`` no longer
          hold the output of a task that failed, which could quote a secret. They
          give its name, its host and its return code. If you read the error there,
          keep the run's console output instead, as with ``ANSIBLE_LOG_PATH``. Earlier
          records are left as they are, so check those.
        - Under ``kubespray_upgrade``, ``--tags`` that select a restart of the runtime
          or the kubelet, such as ``container-engine`` or ``node``, now drain each
          node first. To keep the earlier behaviour, add ``--skip-tags pre-upgrade``.
        - Under kubespray, no rule accepts ``etcd_version`` below 3.5.26, which kubespray
          itself refuses in the middle of its run.
        - 'Unless you set a timeout, a drain now waits for a pod''s whole grace period,
          and for up to three hours for a Job that an eviction would fail. For the
          earlier bounds, set ``pre_upgrade_timeout: 360s``, or ``timeout: 10m`` for
          ``safe_drain``.'
        - Where kubespray's own playbook would stop the members of etcd together on
          the way to 3.6, the role ``preflight`` has the blocker ``etcd_outage``.
          Use ``kubespray_upgrade``, or accept it with an allow rule.
        - '``recover`` and ``upgrade_state`` leave a node cordoned that a finished
          ``safe_drain`` has taken out. Return it with ``safe_drain`` and ``state=uncordoned``.'
        - '``remove_node`` and ``kubespray_remove_node`` now honour the controls:
          hooks, the window, gates, Prometheus, silences, notifications and the record.
          Unset those that a removal should not have. They refuse ``safeupgrade_report``
          and ``safeupgrade_list_moves``.'
        - '``roll_back`` refuses a task file that the inventory names, since that
          is the upgrade''s. Name the file that undoes it with ``-e safeupgrade_tasks=FILE``.'
      bugfixes:
        - A canary that has yet to pass fails for a pod that crashed between two runs,
          within ten minutes of its return. The summary keeps the outages of its first
          drain.
        - A Helm release with a Workload or a PodGroup of ``scheduling.k8s.io/v1beta1``
          is not said to hold a removed API.
        - A Job's pod that cannot start on a node that has had the work stops the
          roll.
        - A controller with no Service that can run only on the only server is a warning,
          and no longer a blocker.
        - A pause, a kill or ``safeupgrade_max_waves`` let the next run go on without
          trying the canary.
        - A play with the strategy ``free`` or ``host_pinned`` crashed, and is now
          refused.
        - A playbook whose inventory could not be read no longer goes on with the
          cluster of the default kubeconfig.
        - A pod that fails on the canary and nowhere else stops the roll at once,
          whatever the health timeout.
        - A request to pause was missed while the run was planning, or after the first
          node had been deleted.
        - A roll whose last nodes are done under ``--limit`` is closed, and no longer
          leaves its marks on the other nodes.
        - A rollout that the roll has started is waited for as long as it makes progress.
          The health timeout counts from its last progress.
        - A run with ``--limit`` went past a canary that had failed, and made a paused
          roll forget the nodes that it finished.
        - A second checkout of kubespray in one run got the roles of the first.
        - A step on a delegated host starts again by itself if that host or the controller
          was too busy to answer for 20 seconds.
        - A wave that had waited for a blocker could start after ``safeupgrade_stop_after``,
          or after a request to pause.
        - A worker that joins the cluster during a roll does not stop it while it
          comes up.
        - A workload that gets a new template during the work on the control plane,
          such as CoreDNS, stops the roll before the next node if its new pods fail.
          The new finding ``rollout_failed`` reports a failing pod where the old ones
          still serve.
        - After a lost SSH reply, a delegated drain could delete an unmanaged pod
          whose manifest it had not saved.
        - An agent of k3s or RKE2 keeps its old image archives, without which ``roll_back``
          could not start it in an air gap.
        - An exception with no message kept a roll from being ended.
        - Going zone by zone no longer makes a blocker in a cluster that is nearly
          full.
        - One reboot in service of a node that has had the work stops the roll.
        - The canary got pods before the gates and the metrics had been asked, and
          from nodes whose hook had not agreed.
        - The canary's trial could lift the cordon of another run.
        - The estimate of the time left no longer takes a control-plane node's time
          for a worker's.
        - The gate ``longhorn`` keeps its last verdict on a volume while that is detached.
        - The gate ``rabbitmq`` only warns of a ``quorumStatus`` that is ``unavailable``.
        - The gate ``rook-ceph`` waits only for the health checks that concern redundancy,
          and for ``HEALTH_ERR``. It warns of the others by name.
        - The message of ``etcd_quorum`` says when a healthy member counts as absent
          for its cordon.
        - The plan knows that k3s brings etcd 3.6 within 1.33.
        - The plan's canary is an ordinary worker of its pool. It passes over one
          with a taint, rare hardware, a running Job or a long grace period.
        - The playbook ``kubespray_remove_node`` removed the node although ``safeupgrade_apply``
          was false.
        - The playbook ``kubespray_upgrade`` failed where Ansible's default strategy
          was not ``linear``.
        - The playbook ``plan`` is quicker on a large inventory.
        - The summary names a Job whose pod was evicted, and a node that ``post_upgrade``
          verified though it was never drained.
        - Where ``safeupgrade_after_node`` had failed or was cut off, no later run
          repeated it.
        - With kubespray's old group names, ``kubespray_upgrade`` lacked the variables
          of ``k8s_cluster`` that the plan had.
        - With kubespray, k3s and RKE2, the step from etcd 3.5.26 to 3.6 is a warning,
          and no longer a blocker that asks for a release which they lack.
        - '``kubeadm_upgrade`` no longer refuses a control-plane node in an air gap
          for lack of an etcd image that the upgrade never uses. In a resumed roll,
          it checks each node with the arguments of the command that the node will
          run.'
        - '``rke2_upgrade`` fetches the image archives by the names that RKE2 1.36
          gives them, and replaces an archive that RKE2''s install script had unpacked
          to a plain ``.tar``.'
        - safe_drain - a Job that is evicted after ``wait_for_jobs`` has run out gets
          the finding ``job_interrupted``.
        - safe_drain - a Service that selects only a workload's leader no longer makes
          the drain time out.
        - safe_drain - a claim elsewhere in a pod no longer makes each of its emptyDir
          volumes scratch, so a volume such as ``/app/media`` now gets the blocker
          ``emptydir_data``.
        - safe_drain - a hand-over that only saves requests no longer empties a zone
          under a topology spread constraint, and is not made where evictions take
          fewer rounds. The pod leaves its Services first, and is evicted after the
          traffic delay. As with ``kubectl drain``, a replacement that a hard spread
          allows nowhere else now stays Pending until its node is back.
        - safe_drain - a pod that outlasts the timeout within its grace period is
          no longer blamed on a finalizer or the kubelet.
        - safe_drain - a volume that no container mounts no longer prevents a hand-over.
        - 'safe_drain - no pod is withdrawn under Cilium, as an Istio gateway, behind
          a Service with ``externalTrafficPolicy: Local``, or behind a Service that
          a policy refers to. Each of those could lose more requests than an eviction,
          and now gets the finding ``requests_at_risk``.'
        - safe_drain - only the ``preStop`` hook of the container that has the Service's
          port counts, and a sidecar's does not.
        - safe_drain - the undo of an interrupted drain takes a pod out of its Services,
          and waits the traffic delay, before it evicts the pod.
      major_changes:
        - A roll ends with a rebalance, which moves pods back to the zones and nodes
          that it has emptied, and names as ``spread_lost`` what it cannot restore.
          To turn it off, set ``safeupgrade_rebalance=false``.
        - After ``kubespray_upgrade``, the playbook ``roll_back`` puts a worker's
          kubelet and runtime back with no file of the user's.
        - The forecast, the drain and the health check count the Ready endpoints of
          each port of each Service, as ``service_down``.
        - The new playbook ``kubespray_prepare`` checks the hosts and downloads beforehand.
          Like ``kubespray_upgrade`` and ``kubeadm_upgrade``, it has the new kubelet,
          control plane and kube-proxy judge their settings before any drain.
        - The new playbook ``restore_etcd`` takes the etcd of a kubespray or kubeadm
          cluster back to one of the collection's backups.
        - The playbook ``kubespray_upgrade`` backs up etcd before its first change,
          and takes etcd's members one at a time.
        - The pods of an Argo Rollout are handed over.
        - Under kubespray, the plan refuses what kubespray's checks of the inventory
          would, lists each component's version now and afterwards, names the variables
          that no longer work, and prints the route over several releases.
        - '``safeupgrade_report`` also writes the plan as JSON, and ``safeupgrade_approved_plan``
          holds a run to such a plan. ``safeupgrade_staging`` refuses a run until
          the same upgrade has succeeded on another cluster.'
      minor_changes:
        - A leader's node goes after those of its siblings.
        - A node that waits for a Job stays cordoned while the roll works elsewhere.
        - A plan has one of three verdicts, ``ready``, ``attention`` and ``blocked``,
          each with its colour. ``upgrade_plan`` returns it as ``verdict``.
        - A plan takes the version ``next``, and an allow rule takes a ``reason``.
        - A plan warns if Ansible has too few forks for it.
        - A plan warns where a quorum may be in one zone during the roll, and says
          how long Jobs and grace periods can take.
        - A roll holds kured's lock, so that kured reboots no node meanwhile. The
          lock of a run that was killed expires after four hours, and a lock that
          an administrator has set is left alone.
        - A roll is refused before its first cordon on an ansible-core that lacks
          a private name which it relies on, and an ansible-core newer than the newest
          tested gets a warning. The playbooks ``plan``, ``status``, ``pause`` and
          ``recover`` work without the patches to ansible-core.
        - A roll's state is in a Lease, and no longer on the first node. A roll that
          release 0.3.0 left unfinished is resumed.
        - A warning is printed when it arises, as well as in the summary.
        - After a canary's soak, the roll waits until any new alert that is pending
          has cleared or fired.
        - A roll of ``kubespray_upgrade`` whose last workers were taken with ``--limit``
          stays open until a run has upgraded the add-ons.
        - A rerun of ``kubespray_upgrade`` leaves finished workers out of the earlier
          plays, and does not restart etcd on finished nodes. If the roles or a node's
          variables have changed since it was finished, it gets the work again.
        - The HTML and Markdown plans have the change number, the window, what stops
          the roll, and the way back.
        - The playbook ``kubespray_upgrade`` leaves the annotation ``safeupgrade.k8s/kubespray``
          on each Node, with its release.
        - The summary, the notifications and ``status`` count the nodes, outages and
          losses of all of a roll's runs.
        - The tables know Cilium 1.20, etcd 3.7, and the beta APIs that Kubernetes
          removes from 1.34 to 1.38.
        - Under ``kubespray_upgrade``, kube-proxy's pods are replaced in a rollout,
          and no longer deleted all at once.
        - Under kubespray, the plan honours ``kubelet_fail_cgroup_v1``, and judges
          add-ons at the versions that the run installs.
        - Where a canary can get no application's pod, a short-lived pod from the
          pause image must start on it. This needs ``create`` on pods in ``kube-system``,
          which the manifests leave out. Without it, the roll says that no pod was
          tried.
        - With ``patch_and_reboot_only_if_needed``, the plan has only the nodes that
          need patches.
        - '``kubespray_upgrade`` leaves out the downloads that ``kubespray_prepare``
          has done.'
        - '``safeupgrade_cluster`` names the cluster in every message and page.'
        - '``safeupgrade_notify`` reaches Discord, Teams Workflows, Google Chat and
          ntfy, which it knows by their addresses. An item''s ``format`` names the
          kind where the address does not. A flow at an address of Azure Logic Apps
          or Power Automate needs ``format: json`` if it reads the fields of the summary.'
        - etcd_member_info - the result says whether the member is the ``leader``.
        - safe_drain - a MetalLB speaker older than 0.14, which ignores the label
          that excludes a node from load balancers, gets the warning ``requests_at_risk``.
        - safe_drain - the forecast knows the declared node feature ``VolumeBindMountOptions``.
      release_summary: A kubespray upgrade now guards etcd and the add-ons, can be
        prepared and approved beforehand, and ends with the pods spread as they were.
        Before your first roll with this release, apply ``docs/rbac/drain.yml`` again
        if you use it, follow the other upgrade steps below, and run the plan.
    fragments:
      - 0.4.0.yml
      - add-ons.yml
      - ansible-internals.yml
      - approval.yml
      - drain.yml
      - etcd.yml
      - health.yml
      - kubespray-plan.yml
      - notifications.yml
      - rights.yml
      - roll.yml
      - spread.yml
      - task-files.yml
    modules:
      - description: Take a part of a backup of etcd, or of its restore
        name: etcd_backup
        namespace: ''
    release_date: '2027-01-01'
