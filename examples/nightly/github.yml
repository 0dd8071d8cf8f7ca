---
# Asks each night whether the cluster could go to the next minor version, and fails if it could not.
# Copy this to .github/workflows/ in a private repository, since a plan names your workloads. Then set:
#   the secret KUBECONFIG_CONTENT, to a kubeconfig that has the rights of docs/rbac/read-only.yml
#   the variable SAFEUPGRADE_SOURCE, to the collection as pip takes it: git+URL, or the path of a wheel
name: Could we upgrade?
"on":
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  plan:
    runs-on: ubuntu-latest  # The runner must reach the API server.
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - name: Install the collection
        env:
          SAFEUPGRADE_SOURCE: ${{ vars.SAFEUPGRADE_SOURCE }}
        run: pip install "$SAFEUPGRADE_SOURCE"
      - name: Plan
        env:
          KUBECONFIG_CONTENT: ${{ secrets.KUBECONFIG_CONTENT }}
        run: |
          KUBECONFIG=$(mktemp)
          export KUBECONFIG
          trap 'rm -f "$KUBECONFIG"' EXIT
          printenv KUBECONFIG_CONTENT > "$KUBECONFIG"
          unset KUBECONFIG_CONTENT
          ansible-playbook safeupgrade.k8s.plan -e safeupgrade_kube_version=next -e safeupgrade_report=plan.json
      - name: Keep the plan
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: plan
          path: |
            plan.html
            plan.json
