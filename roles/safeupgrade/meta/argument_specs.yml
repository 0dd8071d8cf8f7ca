---
argument_specs:
  main:
    short_description: The settings that the other roles and the playbooks share
    version_added: 0.1.0
    description:
      - The other roles import this one. The variables marked I(per host) can be set for a group or a host, and
        never reach another node's pods. Every other one must be the same for all the hosts of a roll.
    options:
      safeupgrade_kubeconfig:
        description: Path of a kubeconfig on the controller. Without it, an inventory that has the group C(kube_control_plane)
          uses C(admin.conf) and kubectl on its first host, and any other uses the controller's default kubeconfig.
        type: str
        default: ""
      safeupgrade_context:
        description: The kubeconfig's context.
        type: str
        default: ""
      safeupgrade_delegate:
        description: The host that talks to the API server. If you set it, O(safeupgrade_kubeconfig) is a path
          on that host.
        type: str
      safeupgrade_node:
        description: The host's node name. By default C(kube_override_hostname), or the inventory name.
        type: str
      safeupgrade_allow:
        description: Allow rules, I(per host).
        type: list
        elements: raw
        default: []
      safeupgrade_handover:
        description: When to hand pods over, I(per host).
        type: str
        choices:
          - auto
          - always
          - never
        default: auto
      safeupgrade_delete_emptydir_data:
        description: Accepts the loss of all emptyDir data, I(per host).
        type: bool
        default: false
      safeupgrade_force:
        description: Accepts the loss of all unmanaged pods, whose manifests are saved first, I(per host).
        type: bool
        default: false
      safeupgrade_traffic_delay:
        description: The time that proxies and load balancers get to stop sending to a pod or a node.
        type: str
        default: 5s
      safeupgrade_pools:
        description: Pools of workers in their order, each with its own width, canary and soak.
        type: list
        elements: dict
        default: []
      safeupgrade_by_zone:
        description: Keeps each wave of a plan within one zone, and finishes a zone before the next.
        type: bool
        default: true
      safeupgrade_rebalance:
        description: Moves pods back at the end of a roll, so that workloads are spread as before and the load is even.
        type: bool
        default: true
      safeupgrade_operator:
        description: Who runs the roll, or asks for the pause. By default, AWX's user or the account on the controller.
        type: str
      safeupgrade_cluster:
        description: A name for the cluster, in every message and page.
        type: str
      safeupgrade_approved_plan:
        description: A plan that O(safeupgrade_report) has written as JSON. The run is refused if it would do more harm,
          or install anything else.
        type: str
      safeupgrade_staging:
        description: The C(record) of the same upgrade on another cluster, which must have succeeded at least C(soak) ago.
        type: dict
        default: {}
      safeupgrade_change:
        description: The number of the change or the ticket, for the record.
        type: str
      safeupgrade_pause_reason:
        description: For the playbook C(pause), why the roll is to pause.
        type: str
      safeupgrade_gates:
        description: Conditions on any kind of object, which must hold before the next wave.
        type: list
        elements: dict
        default: []
      safeupgrade_add_ons:
        description: More rows for the table of the Kubernetes versions that add-ons support.
        type: list
        elements: dict
        default: []
      safeupgrade_operator_budgets:
        description: More PodDisruptionBudgets that an operator opens after the cordon, as C(namespace/name).
        type: list
        elements: str
        default: []
      safeupgrade_kube_version:
        description: The wanted version. By default C(kube_version). Set it empty to work on nodes whatever
          their version.
        type: str
      safeupgrade_kubelet_config:
        description: The wanted kubelet settings, which are planned and then confirmed.
        type: dict
        default: {}
      safeupgrade_pod_cidr:
        description: The wanted pod networks, separated by commas. By default kubespray's.
        type: str
      safeupgrade_service_cidr:
        description: The wanted service networks, separated by commas. By default kubespray's.
        type: str
      safeupgrade_reserved_networks:
        description: Networks that those must not overlap.
        type: list
        elements: str
        default: []
      safeupgrade_health_timeout:
        description: How long each health check waits.
        type: str
        default: 10m
      safeupgrade_skip_blocked:
        description: Leaves out a worker that has a blocker, and goes on with the rest.
        type: bool
        default: false
      safeupgrade_take_over:
        description: Takes over the nodes of another run, where this machine cannot tell whether that run has ended.
        type: bool
        default: false
        version_added: 0.2.0
      safeupgrade_resume_within:
        description: For how long a node that an unfinished roll has finished is left out of the same roll. By
          default 3 days, or 30 if the roll has paused.
        type: str
        default: ""
        version_added: 0.2.0
      safeupgrade_check_hosts:
        description: Whether every due host must answer before the first drain. With V(auto), it must unless all the
          tasks are delegated. With V(false), the members of etcd are not asked either.
        type: raw
        default: auto
        version_added: 0.2.0
      safeupgrade_etcd:
        description: Options of M(safeupgrade.k8s.etcd_member_info), for an etcd that it does not find by itself,
          I(per host).
        type: dict
        default: {}
        version_added: 0.2.0
      safeupgrade_kubectl:
        description: Path of the kubectl to talk through, on the host that talks to the API server.
        type: str
        default: ""
        version_added: 0.2.0
      safeupgrade_download_dir:
        description: Where the shipped task files keep their downloads on a node, until they are installed.
        type: str
        default: /var/lib/safeupgrade
        version_added: 0.2.0
      safeupgrade_node_backup_dir:
        description: Where C(kubespray_upgrade) and the shipped task files save their backups on a node.
        type: str
        default: /var/backups/safeupgrade
        version_added: 0.2.0
      safeupgrade_datastore_snapshot:
        description: Whether those backups hold a snapshot of the datastore.
        type: bool
        default: true
        version_added: 0.2.0
      safeupgrade_etcd_backup:
        description: For C(restore_etcd), the name of the backup. The default is the newest.
        type: str
        version_added: 0.4.0
      safeupgrade_tasks:
        description: For C(rolling_upgrade), the path of the task file, or the name of a shipped one.
        type: str
      safeupgrade_apply:
        description: Whether to carry the plan out. A playbook of kubespray's need not be told, and all others must.
        type: bool
      safeupgrade_hosts:
        description: For C(rolling_upgrade), C(remove_node) and C(restore_etcd), a pattern for the hosts to work on.
        type: raw
      safeupgrade_kube_versions:
        description: For C(stepwise_upgrade), the versions to go through, with the oldest first.
        type: list
        elements: str
      safeupgrade_max_parallel:
        description: The most workers in a wave. A plan takes V(20%) by default.
        type: str
      safeupgrade_remove_count:
        description: How many nodes a removal may take, where that is more than a wave holds.
        type: int
        version_added: 0.3.0
      safeupgrade_report:
        description: A C(.md), C(.html) or C(.json) file to write the plan to. JSON comes with an C(.html) of the same name.
        type: str
      safeupgrade_list_moves:
        description: Lists each workload's moves in the plan.
        type: bool
        default: false
      safeupgrade_snapshot:
        description: A snapshot to plan from, in place of the cluster.
        type: str
      safeupgrade_roll:
        description: A name that tells one roll's finished nodes from another's.
        type: str
      safeupgrade_before_roll:
        description: Task files to run once, before anything changes.
        type: list
        elements: str
        default: []
      safeupgrade_prepare:
        description: Task files to run before the first drain, I(per host).
        type: list
        elements: str
        default: []
      safeupgrade_before_drain:
        description: Task files to run before the node's drain, I(per host).
        type: list
        elements: str
        default: []
      safeupgrade_after_node:
        description: Task files to run once the node is in service again, I(per host).
        type: list
        elements: str
        default: []
      safeupgrade_after_roll:
        description: Task files to run once, when the roll has finished or paused.
        type: list
        elements: str
        default: []
      safeupgrade_on_failure:
        description: Task files to run once, when the roll has stopped.
        type: list
        elements: str
        default: []
      safeupgrade_skip_node:
        description: A fact that a hook before the drain can set, to leave its node for a later run.
        type: bool
        default: false
      safeupgrade_stop_after:
        description: The end of the maintenance window.
        type: str
      safeupgrade_max_waves:
        description: The number of waves after which a run pauses.
        type: str
      safeupgrade_canary_soak:
        description: For how long pods must stay Ready on the canary, which is the first worker, before the next goes.
        type: str
        default: 60s
      safeupgrade_wave_soak:
        description: The wait between waves.
        type: str
        default: "0"
      safeupgrade_prometheus:
        description: Where Prometheus is, and which alerts and queries stop the roll.
        type: dict
        default: {}
      safeupgrade_alertmanager:
        description: Where Alertmanager is, to silence a node's alerts while it is out.
        type: dict
        default: {}
      safeupgrade_notify:
        description: Webhooks to tell when the roll starts, pauses, stops or finishes.
        type: list
        elements: dict
        default: []
        version_added: 0.3.0
      safeupgrade_record:
        description: A C(.json) file for the record of what happened to each node.
        type: str
      safeupgrade_record_formats:
        description: More forms of the record, which are V(html) and V(md).
        type: list
        elements: str
        default: []
