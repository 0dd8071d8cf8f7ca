# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Changes two of kubespray's roles, in copies that link to all their other files."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from ...module_utils._model.errors import UserError

_KUBE_PROXY_DELETION = re.compile(
    r"delete pod -n kube-system -l k8s-app=kube-proxy\s+--force\s+--grace-period=0(?=['\"]?$)", re.MULTILINE
)
_AWAIT_LEADERS = """\
- name: Wait for the controller manager and the scheduler
  ansible.builtin.import_role: {name: safeupgrade.k8s.safeupgrade, tasks_from: await_leaders, rolespec_validate: false}
"""


def _with_kube_proxy_rolled_out(tasks: str) -> str:
    """Restarts kube-proxy in a rollout, where the tasks would delete all its pods at once."""
    rewritten = _KUBE_PROXY_DELETION.sub("rollout restart daemonset/kube-proxy -n kube-system", tasks)
    if re.search(r"\bdelete\b.*kube-proxy", rewritten):
        raise UserError("it deletes kube-proxy's pods with a command that is not known.")
    return rewritten


def _with_leaders_awaited(tasks: str) -> str:
    """Waits only in the file that runs kubeadm upgrade, so that the role's earlier tasks run during the election."""
    if not re.search(r"^[^#\n]*\bupgrade (apply|node)\b", tasks, re.MULTILINE):
        return tasks
    return re.sub(r"^(?=- )", _AWAIT_LEADERS, tasks, count=1, flags=re.MULTILINE)


_REWRITES = {"kubernetes/kubeadm": _with_kube_proxy_rolled_out, "kubernetes/control-plane": _with_leaders_awaited}


def write_rewritten_roles(places: Sequence[Path], directory: Path) -> None:
    """Takes each role from the first of the places that has it, as Ansible would."""
    for name, rewrite in _REWRITES.items():
        if role := next((place / name for place in places if (place / name).is_dir()), None):
            _copy_if_changed(role, directory / name, rewrite)


def _copy_if_changed(role: Path, copy: Path, rewrite: Callable[[str], str]) -> None:
    texts = {path: path.read_text(encoding="utf-8") for path in role.glob("tasks/*.y*ml")}
    changed = {path: rewritten for path, text in texts.items() if (rewritten := rewrite(text)) != text}
    if not changed:
        return
    (copy / "tasks").mkdir(parents=True)
    for path in (*role.iterdir(), *(role / "tasks").iterdir()):
        own = copy / path.relative_to(role)
        if path in changed:
            own.write_text(changed[path], encoding="utf-8")
        elif not own.exists():
            own.symlink_to(path)
