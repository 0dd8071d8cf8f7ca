---
__safeupgrade_is_remote: "{{ safeupgrade_delegate != 'localhost' }}"
__safeupgrade_connection:
  kubeconfig: >-
    {{ safeupgrade_kubeconfig
    or (kube_config_dir | default('/etc/kubernetes') ~ '/admin.conf' if __safeupgrade_is_remote | bool else '') }}
  kubectl: >-
    {{ bin_dir | default('/usr/local/bin') ~ '/kubectl'
    if __safeupgrade_is_remote | bool and (bin_dir is defined or 'kube_node' in groups) else '' }}
  context: "{{ safeupgrade_context }}"

# Each host sets this as a fact, since hostvars would show neither its play's variables nor these defaults.
__safeupgrade_own_settings:
  node: "{{ safeupgrade_node }}"
  allow: "{{ safeupgrade_allow }}"
  handover: "{{ safeupgrade_handover }}"
  delete_emptydir_data: "{{ safeupgrade_delete_emptydir_data | bool }}"
  force: "{{ safeupgrade_force | bool }}"
  drain: "{{ pre_upgrade_drain | default(drain_nodes | default(true)) | bool }}"
  pod_selector: "{{ drain_pod_selector | default('') }}"
  grace_period: "{{ drain_grace_period | default('') }}"
  adopt_cordon: "{{ upgrade_node_always_cordon | default(false) | bool }}"
  uncordon_on_failure: "{{ upgrade_node_uncordon_after_drain_failure | default(true) | bool }}"
# A forecast counts on kubespray's fallback where it is switched on.
__safeupgrade_own_forecast: >-
  {{ __safeupgrade_own_settings | combine({'disable_eviction': drain_fallback_enabled | default(false) | bool}) }}
__safeupgrade_batch: "{{ ansible_play_batch | map('extract', hostvars, '__safeupgrade_settings') | list }}"
__safeupgrade_nodes: "{{ __safeupgrade_batch | map(attribute='node') | select | list }}"
__safeupgrade_host_by_node: "{{ dict(__safeupgrade_batch | map(attribute='node') | zip(ansible_play_batch)) }}"

# A play on localhost alone names no nodes. Its own settings then hold for the whole cluster.
__safeupgrade_plan_options:
  node: "{{ __safeupgrade_nodes }}"
  overrides: "{{ __safeupgrade_batch }}"
  allow: "{{ [] if __safeupgrade_nodes else safeupgrade_allow }}"
  handover: "{{ safeupgrade_handover }}"
  delete_emptydir_data: "{{ not __safeupgrade_nodes and safeupgrade_delete_emptydir_data | bool }}"
  force: "{{ not __safeupgrade_nodes and safeupgrade_force | bool }}"
  operator_budgets: "{{ safeupgrade_operator_budgets }}"
  kube_version: "{{ safeupgrade_kube_version }}"
  kubelet_config: "{{ safeupgrade_kubelet_config }}"
  pod_cidr: "{{ safeupgrade_pod_cidr }}"
  service_cidr: "{{ safeupgrade_service_cidr }}"
  reserved_networks: "{{ safeupgrade_reserved_networks }}"
  skip_blocked: "{{ safeupgrade_skip_blocked | bool }}"
  inventory_names: "{{ __safeupgrade_host_by_node }}"
  fail_on: never
