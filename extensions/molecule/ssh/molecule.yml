---
# No kubeconfig is given: the roles use kubectl on the first control-plane host, over SSH, with a bare Python.
scenario:
  name: ssh
