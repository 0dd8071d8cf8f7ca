---
# The work on one simulated node: its kubelet comes back at the wanted version, unless the host has lab_stays_old.
- name: Restart the simulated kubelet
  ansible.builtin.command:
    argv:
      - "{{ lookup('ansible.builtin.env', 'LAB_KUBECTL') }}"
      - --kubeconfig={{ lookup('ansible.builtin.env', 'LAB_KUBECONFIG') }}
      - --cache-dir={{ lookup('ansible.builtin.env', 'LAB_KUBECONFIG') | dirname }}/cache
      - patch
      - node/{{ kube_override_hostname | default(inventory_hostname) }}
      - --subresource=status
      - "--patch={{ {'status': {'nodeInfo': {'kubeletVersion': 'v' ~ kube_version | default('1.33.4')}}} | to_json }}"
  delegate_to: localhost
  changed_when: true
  when: not lab_stays_old | default(false)
