---
# The controls of a production change. Copy this directory, change the addresses, and run this in the copy:
#   ansible-playbook -i hosts safeupgrade.k8s.rolling_upgrade -e @settings.yml -e safeupgrade_tasks=FILE \
#     -e safeupgrade_apply=true
prometheus_url: http://prometheus.example.org:9090
alertmanager_url: http://alertmanager.example.org:9093
chat_url: https://chat.example.org/hooks/upgrades

safeupgrade_stop_after: 6h
safeupgrade_canary_soak: 10m

safeupgrade_before_roll: [back_up.yml, notify.yml]
safeupgrade_before_drain: [skip_if_busy.yml]
safeupgrade_after_roll: [notify.yml]
safeupgrade_on_failure: [notify.yml]

safeupgrade_prometheus:
  url: "{{ prometheus_url }}"
  alerts: severity in (critical, warning)
  checks:
    - name: the shop's error ratio
      query: shop_error_ratio
      max: 0.01
safeupgrade_alertmanager:
  url: "{{ alertmanager_url }}"

safeupgrade_record: upgrade.json
safeupgrade_record_formats: [html, md]
