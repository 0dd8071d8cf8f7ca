---
__pre_upgrade_fallbacks: "{{ ansible_play_batch | map('extract', hostvars, '__pre_upgrade_fallback') | list }}"
__pre_upgrade_falls_back: "{{ __pre_upgrade_fallbacks | map(attribute='disable_eviction') is any }}"
__pre_upgrade_must_succeed: "{{ ansible_play_batch | map('extract', hostvars, '__pre_upgrade_is_strict') is any }}"
__pre_upgrade_outcome: "{{ __pre_upgrade_first if __pre_upgrade_second is skipped else __pre_upgrade_second }}"
