#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: etcd_member_info
short_description: Ask the etcd member on a host how it and the other members are
version_added: 0.2.0
author:
  - The safeupgrade.k8s maintainers
description:
  - Runs on a host of etcd, usually with C(become), and only reads. It needs neither etcdctl nor a Python package.
  - It finds the certificates of kubespray, kubeadm, k3s and RKE2 by itself.
  - It does not fail. Give its results to M(safeupgrade.k8s.cluster_health_check) as C(etcd_reports).
extends_documentation_fragment:
  - safeupgrade.k8s.common.attributes
  - safeupgrade.k8s.common.info_module
options:
  env_file:
    description: A file that sets C(ETCDCTL_ENDPOINTS), C(ETCDCTL_CACERT), C(ETCDCTL_CERT) and C(ETCDCTL_KEY).
    type: path
    default: /etc/etcd.env
  endpoint:
    description: The client URL of this host's member.
    type: str
  ca_cert:
    description: Path of the certificate of etcd's certificate authority.
    type: path
  client_cert:
    description: Path of a client certificate that etcd accepts.
    type: path
  client_key:
    description: Path of the client certificate's key.
    type: path
  timeout:
    description: How long to wait for the member to be healthy. With V(0), it asks once.
    type: str
    default: "0"
"""

EXAMPLES = r"""
- name: Wait until this host's member has rejoined
  safeupgrade.k8s.etcd_member_info:
    timeout: 2m
  register: member
  failed_when: member.asked and not member.healthy
"""

RETURN = r"""
asked:
  description: False if the host shows no sign of etcd, or its certificates cannot be used.
  returned: always
  type: bool
healthy:
  description: Whether the member has a vote, and can read through the leader.
  returned: always
  type: bool
error:
  description: Why it was not asked, or is not healthy.
  returned: always
  type: str
id:
  description: The member's ID, where it answers.
  returned: always
  type: str
members:
  description: Each member's C(id), C(name), C(healthy) and C(learner), as seen from this host.
  returned: always
  type: list
  elements: dict
version:
  description: The member's version of etcd, where it answers.
  returned: always
  type: str
leader:
  description: Whether the member is the leader.
  returned: always
  type: bool
  version_added: 0.4.0
size:
  description: The bytes of its database, or 0 if that is not known.
  returned: always
  type: float
quota:
  description: The size at which it refuses writes, or 0.
  returned: always
  type: float
alarms:
  description: Such as V(NOSPACE).
  returned: always
  type: list
  elements: str
certificate_expires:
  description: When its server certificate expires, in seconds since 1970, or 0.
  returned: always
  type: float
"""

from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations.etcd_member_info import OPERATION
from ansible_collections.safeupgrade.k8s.plugins.module_utils._runtime.entry import run_module


def main() -> None:
    run_module(OPERATION)


if __name__ == "__main__":
    main()
