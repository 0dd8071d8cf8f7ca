---
# Asks each night whether the cluster could go to the next minor version, and fails if it could not.
# Include this in the .gitlab-ci.yml of a private project, since a plan names your workloads. Add a pipeline
# schedule for a protected branch, and set these variables:
#   KUBECONFIG, protected and of the type File, to a kubeconfig that has the rights of docs/rbac/read-only.yml.
#     The job then sees only a path. Leave CI_DEBUG_TRACE off, as that prints the variables.
#   SAFEUPGRADE_SOURCE, to the collection as pip takes it: git+URL, or the path of a wheel
could-we-upgrade:
  image: python:3.13  # The runner must reach the API server.
  timeout: 30m
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  before_script:
    - pip install "$SAFEUPGRADE_SOURCE"
  script:
    - ansible-playbook safeupgrade.k8s.plan -e safeupgrade_kube_version=next -e safeupgrade_report=plan.json
  artifacts:
    when: always
    expire_in: 30 days
    paths:
      - plan.html
      - plan.json
