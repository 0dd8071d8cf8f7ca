---
__safeupgrade_server: "{{ '' if safeupgrade_context else lookup('safeupgrade.k8s.cluster_hosts', 'server') }}"
# Only root can read the kubeconfig of a server that we chose, and those projects' users do not pass --become.
__safeupgrade_become: >-
  {{ false if safeupgrade_delegate == 'localhost' else true if safeupgrade_delegate == __safeupgrade_server else omit }}
__safeupgrade_roll: "{{ lookup('safeupgrade.k8s.roll_state', 'roll') }}"
__safeupgrade_host: "{{ lookup('safeupgrade.k8s.roll_state', 'host') }}"
