---
__post_upgrade_baseline: "{{ (__safeupgrade_health_before | default(__post_upgrade_health_now)).baseline }}"
__post_upgrade_is_healthy: "{{ __post_upgrade_node.safe and __post_upgrade_cilium.safe | default(true) }}"
