# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Changes two of kubespray's roles, in copies that link to all their other files."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from ...module_utils._model.errors import UserError

TaskFiles = dict[str, str]  # the text of each, by its name

_KUBE_PROXY_DELETION = re.compile(
    r"delete pod -n kube-system -l k8s-app=kube-proxy\s+--force\s+--grace-period=0(?=['\"]?$)", re.MULTILINE
)
_KUBE_PROXY_ROLLOUT = "rollout restart daemonset/kube-proxy -n kube-system"
_KUBEADM_UPGRADE = re.compile(r"^[^#\n]*\bupgrade (apply|node)\b", re.MULTILINE)
_AWAIT_LEADERS = """\
- name: Wait for the controller manager and the scheduler
  ansible.builtin.import_role: {name: safeupgrade.k8s.safeupgrade, tasks_from: await_leaders, rolespec_validate: false}
"""


def _with_kube_proxy_rolled_out(files: TaskFiles) -> TaskFiles:
    """Restarts kube-proxy in a rollout, where the tasks would delete all its pods at once."""
    rewritten = {name: _KUBE_PROXY_DELETION.sub(_KUBE_PROXY_ROLLOUT, tasks) for name, tasks in files.items()}
    if any(re.search(r"\bdelete\b.*kube-proxy", tasks) for tasks in rewritten.values()):
        raise UserError("it deletes kube-proxy's pods with a command that is not known.")
    return rewritten


def _with_leaders_awaited(files: TaskFiles) -> TaskFiles:
    """Waits in the file that runs kubeadm upgrade, so that the role's earlier tasks run during the election."""
    names = [name for name, tasks in files.items() if _KUBEADM_UPGRADE.search(tasks)]
    names = names or [name for name in files if name.startswith("main.")]
    return {name: re.sub(r"^(?=- )", _AWAIT_LEADERS, files[name], count=1, flags=re.MULTILINE) for name in names}


_REWRITES = {"kubernetes/kubeadm": _with_kube_proxy_rolled_out, "kubernetes/control-plane": _with_leaders_awaited}


def write_rewritten_roles(places: Sequence[Path], directory: Path) -> None:
    """Takes each role from the first of the places that has it, as Ansible would."""
    for name, rewrite in _REWRITES.items():
        if role := next((place / name for place in places if (place / name).is_dir()), None):
            _copy_if_changed(role, directory / name, rewrite)


def _copy_if_changed(role: Path, copy: Path, rewrite: Callable[[TaskFiles], TaskFiles]) -> None:
    files = {path.name: path.read_text(encoding="utf-8") for path in role.glob("tasks/*.y*ml")}
    changed = {role / "tasks" / name: text for name, text in rewrite(files).items() if text != files[name]}
    if not changed:
        return
    (copy / "tasks").mkdir(parents=True)
    for path in (*role.iterdir(), *(role / "tasks").iterdir()):
        own = copy / path.relative_to(role)
        if path in changed:
            own.write_text(changed[path], encoding="utf-8")
        elif not own.exists():
            own.symlink_to(path)
