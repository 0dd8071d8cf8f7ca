# SPDX-License-Identifier: GPL-3.0-or-later
"""The controller's side of etcd_backup."""

from __future__ import annotations

from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations import etcd_backup
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._ansible.action import OperationAction


class ActionModule(OperationAction):
    OPERATION = etcd_backup.OPERATION
