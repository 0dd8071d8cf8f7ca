---
# The files that kubespray writes on a worker, as patterns.
__safeupgrade_kubelet_files:  # noqa: var-naming[no-role-prefix]
  - "{{ bin_dir }}/kubeadm"
  - "{{ kube_config_dir }}/kubelet-config.yaml"
  - "{{ kube_config_dir }}/kubelet.env"
  - /etc/systemd/system/kubelet.service
  - "{{ kube_config_dir }}/manifests/nginx-proxy.yml"
  - "{{ kube_config_dir }}/manifests/haproxy.yml"
  - "{{ nginx_config_dir | default('/etc/nginx') }}/nginx.conf"
  - "{{ haproxy_config_dir | default('/etc/haproxy') }}/haproxy.cfg"
__safeupgrade_runtimes:  # noqa: var-naming[no-role-prefix]
  containerd:
    services: [containerd]
    files:
      - "{{ containerd_bin_dir | default(bin_dir) }}/containerd*"
      - "{{ containerd_bin_dir | default(bin_dir) }}/ctr"
      - "{{ runc_bin_dir | default(bin_dir) }}/runc"
      - "{{ bin_dir }}/crun"
      - "{{ containerd_cfg_dir | default('/etc/containerd') }}/**"
      - /etc/systemd/system/containerd.service
      - /etc/systemd/system/containerd.service.d/*
  crio:
    services: [crio]
    files:
      - "{{ bin_dir }}/crio*"
      - "{{ bin_dir }}/pinns"
      - "{{ bin_dir }}/crun"
      - "{{ crio_libexec_dir | default('/usr/libexec/crio') }}/*"
      - /etc/crio/**
      - /etc/containers/**
      - /etc/systemd/system/crio.service
      - /etc/systemd/system/crio.service.d/*
  # Docker itself comes from packages, which stay as they are.
  docker:
    services: [docker, cri-dockerd]
    files:
      - "{{ bin_dir }}/cri-dockerd"
      - /etc/systemd/system/cri-dockerd.s*
      - /etc/systemd/system/docker.service
      - /etc/systemd/system/docker.service.d/*
