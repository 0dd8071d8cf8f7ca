# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Documentation that the modules share."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  kubeconfig:
    description:
      - Path of a kubeconfig on the host that runs the module, or its contents as a mapping.
      - Defaults to E(K8S_AUTH_KUBECONFIG), E(KUBECONFIG), C(~/.kube/config), then the pod's own service account.
      - It means what it means to kubectl. Of several files, the first to define a name or the current context wins.
    type: raw
  context:
    description: The kubeconfig's context to use.
    type: str
  host:
    description: URL of the API server.
    type: str
  api_key:
    description: Bearer token.
    type: str
  username:
    description: User name for basic authentication.
    type: str
  password:
    description: Password for basic authentication.
    type: str
  validate_certs:
    description: Whether to verify the API server's certificate.
    type: bool
    aliases: [verify_ssl]
  ca_cert:
    description: Path of the certificate authority's certificate.
    type: path
    aliases: [ssl_ca_cert]
  client_cert:
    description: Path of a client certificate.
    type: path
    aliases: [cert_file]
  client_key:
    description: Path of the client certificate's key.
    type: path
    aliases: [key_file]
  proxy:
    description: URL of an HTTP proxy.
    type: str
  no_proxy:
    description: Comma-separated hosts that are reached without the proxy.
    type: str
  proxy_headers:
    description: Headers for the proxy. Not used with O(kubectl).
    type: dict
    suboptions:
      proxy_basic_auth:
        description: C(user:password) for the Proxy-Authorization header.
        type: str
      basic_auth:
        description: C(user:password) for the Authorization header.
        type: str
      user_agent:
        description: The User-Agent header.
        type: str
  persist_config:
    description: Whether to write refreshed tokens back to the kubeconfig.
    type: bool
  impersonate_user:
    description: User to act as.
    type: str
  impersonate_groups:
    description: Groups to act as.
    type: list
    elements: str
  kubectl:
    description:
      - Path of a kubectl to talk through, in place of the Python client.
      - Where the client is not installed, the kubectl on the C(PATH) is used without this option.
    type: path
  request_timeout:
    description: The longest wait for an answer from the API server. By default E(K8S_AUTH_REQUEST_TIMEOUT), or V(30s).
    type: str
requirements:
  - Python 3.9 or later, with the C(kubernetes) package (31 or later) or kubectl, where the module runs
  - C(jmespath) on the controller, for allow rules that use C(where)
notes:
  - Each connection option falls back to its C(K8S_AUTH_) variable, such as E(K8S_AUTH_API_KEY), as in kubernetes.core.
  - The result's C(cluster) names the C(context) and the C(server) that were used, or the C(snapshot).
  - Set the connection options once for all modules with C(module_defaults) and the group C(group/safeupgrade.k8s.k8s).
  - Durations are seconds, or forms such as V(90s), V(6m), V(1h30m) and V(3d).
"""

    ATTRIBUTES = r"""
options: {}
attributes:
  check_mode:
    description: Can run in check mode, where it only reads and says what it would change.
  diff_mode:
    description: Shows what changes, or would change, when run with C(--diff).
  idempotent:
    description: A second run with the same options changes nothing.
"""

    INFO_MODULE = r"""
options: {}
attributes:
  check_mode:
    support: full
    details: This module changes nothing.
  diff_mode:
    support: N/A
    details: This module changes nothing.
  idempotent:
    support: full
    details: This module changes nothing.
"""

    # A fragment for RETURN would keep ansible-doc 2.18 from opening the module.
    FINDINGS = r"""
options: {}
notes:
  - RV(safe) is false if there is a blocker, or a warning that the forecast cannot vouch for, such as a close fit.
  - Each item of RV(findings) has C(code), C(severity), C(kind), C(namespace), C(name), C(message) and C(fix).
    It also has C(workload), C(node), C(allowed), C(would_block), which says that it is a blocker but for a rule,
    and C(rule), the narrowest allow rule that accepts it.
"""

    ALLOW = r"""
options:
  allow:
    description:
      - Rules that accept a finding, which then has severity V(info). Each blocker's C(fix) holds the narrowest one.
      - A rule is a mapping. C(finding) is required and names the code. All its other keys must match too.
      - C(namespace), C(name) and C(node) take shell wildcards. C(name) is that of the pod, its workload or its PDB.
      - C(labels) is a mapping of the pod's labels. C(where) is a JMESPath expression on the pod.
      - C(volume) names the volumes whose loss is accepted, with wildcards. For C(hostpath_data) it names the claim.
      - C(reason) says why the finding is accepted, and is shown with it.
      - A rule that matched nothing is reported as C(rule_unused).
    type: list
    elements: raw
"""

    PERMANENT = r"""
options:
  permanent:
    description:
      - The nodes will not return. A pod or a volume that would wait for one of them is then a blocker, and so is
        the loss of the datastore's quorum or of the last API server.
    type: bool
    default: false
    version_added: 0.2.0
"""

    TAKE_OVER = r"""
options:
  take_over:
    description:
      - Treats a node that another run holds as free, where this machine cannot tell whether that run has ended.
      - A run that is known to be alive keeps its nodes all the same.
    type: bool
    default: false
    version_added: 0.2.0
"""

    ETCD = r"""
options:
  etcd_nodes:
    description: Members of etcd that the cluster does not show, as with a host service. They need not be nodes.
    type: list
    elements: str
    version_added: 0.2.0
  etcd_reports:
    description: The result of M(safeupgrade.k8s.etcd_member_info) on each member, by node name.
    type: dict
    version_added: 0.2.0
"""

    GATES = r"""
options:
  gates:
    description:
      - Conditions on any kind of object, each with C(name), C(api_version), C(kind) and C(require), a JMESPath
        expression that must be true of every object. C(namespace) and C(selector) narrow it.
      - A gate's C(timeout) is how long a check waits for it. By default, that is the check's own.
      - Built-in gates for storage and databases apply wherever their kinds exist.
    type: list
    elements: raw
    version_added: 0.3.0
"""

    READ_ONLY = r"""
options:
  snapshot:
    description:
      - A file on the controller to read in place of the cluster, as C(kubectl get ... -A -o json) or C(-o yaml) prints.
      - At most 1024 MiB of JSON or 64 MiB of YAML.
    type: path
  fail_on:
    description: The least severity that fails the task. Bad input and errors always do.
    type: str
    choices: [blocker, warning, never]
    default: blocker
"""

    POLICY = r"""
options:
  handover:
    description:
      - When to start a Deployment pod's replacement before stopping the pod.
      - V(auto) does so where a PDB never allows the eviction, the last Ready pod would go, or the pod is behind a
        Service and has no preStop hook. It also does so where that saves many rounds through a PDB.
        V(always) does so wherever it can.
      - A Deployment's annotation C(safeupgrade.k8s/handover) (V(always) or V(never)) wins over this.
    type: str
    choices: [auto, always, never]
    default: auto
  traffic_delay:
    description:
      - The time that proxies and load balancers get to stop sending to a pod or a node.
      - With V(0), no pod is withdrawn from its Services, and no node from the load balancers.
    type: str
    default: 5s
  pod_selector:
    description: A label selector, as kubectl takes it. Pods that do not match stay on the node.
    type: str
  operator_budgets:
    description: More PDBs that an operator opens after the cordon, as C(namespace/name) with wildcards.
    type: list
    elements: str
  delete_emptydir_data:
    description: Accepts C(emptydir_data) for every pod.
    type: bool
    default: false
  force:
    description: Accepts C(unmanaged_pod) for every pod.
    type: bool
    default: false
  disable_eviction:
    description:
      - Accepts C(budget_blocks) and C(budget_overlap) for every pod, and deletes pods instead of evicting them.
      - Pods are still handed over and paced.
    type: bool
    default: false
  overrides:
    description: Settings for single nodes, which never reach another node's pods.
    type: list
    elements: dict
    suboptions:
      node:
        description: The node's name.
        type: str
        required: true
      allow:
        description: More allow rules.
        type: list
        elements: raw
      handover:
        description: As O(handover).
        type: str
        choices: [auto, always, never]
      pod_selector:
        description: As O(pod_selector).
        type: str
      grace_period:
        description: Time that this node's pods get to stop, in place of their own.
        type: str
      timeout:
        description: The drain's timeout. Nodes that go together get the longest of theirs.
        type: str
      delete_emptydir_data:
        description: As O(delete_emptydir_data).
        type: bool
      force:
        description: As O(force).
        type: bool
      disable_eviction:
        description: As O(disable_eviction).
        type: bool
      drain:
        description: With V(false), the node is cordoned and its pods stay.
        type: bool
      adopt_cordon:
        description: Treats someone else's cordon as ours, so that it is lifted afterwards.
        type: bool
      uncordon_on_failure:
        description: Whether a failed drain lifts its cordon.
        type: bool
"""
