# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Derives the plays of our playbooks for kubespray from kubespray's own, which it reads as data."""

from collections.abc import Iterator
from functools import partial
from itertools import takewhile
from pathlib import Path

import yaml

from ...module_utils._model.errors import UserError
from ...module_utils._model.raw import Json
from .._variables import COLLECTION, Variables
from .roles import Tags, restarts_of, role_name, stops_etcd, tags_of

_PRE, _POST = "upgrade/pre-upgrade", "upgrade/post-upgrade"
_ETCD, _KUBELET, _KEEP = "etcd", "kubernetes/node", "upgrade/keep_previous"
_DOWNLOAD, _PREINSTALL = "download", "kubernetes/preinstall"
_PREINSTALL_CHECKS = ("0020-set_facts", "0040-verify-settings")  # Its other tasks can restart the kubelet.
_FIND_DOWNLOADS = "upgrade/find_downloads"
_NOTE_DOWNLOADS: Json = {
    "name": "Note the downloads",
    "ansible.builtin.import_role": {"name": _FIND_DOWNLOADS, "tasks_from": "note"},
    "tags": _DOWNLOAD,
}
_ETCD_TOOLS = "etcdctl_etcdutl"
_TASKS = COLLECTION / "playbooks/tasks/kubespray"
_PRE_REMOVE = {"remove_node/pre_remove", "remove-node/pre-remove"}
_KUBEADM, _AWAIT = "kubernetes/control-plane", "upgrade/await_leaders"
# These are taken to restart something even if none of their tasks is seen to.
_RESTARTING = ("container-engine", _KUBELET, "kubernetes/kubeadm", _KUBEADM, "upgrade/system-upgrade")
_NO_TAGS: tuple[Tags, Tags] = (frozenset(["all"]), frozenset())
_IMPORTS = ("import_playbook", "ansible.builtin.import_playbook")
_STRATEGY = "ansible.builtin.linear"  # The roll needs the hosts of a batch to come to each step together.
_LOOKUP = "lookup('safeupgrade.k8s.roll_state', "


def derived_plays(playbook: Path, defaults_role: str, chosen: tuple[Tags, Tags] = _NO_TAGS) -> list[Json]:
    """Returns kubespray's own checks, the preflight, each of its plays behind a check, and the end of the roll.

    `chosen` are the run's --tags and --skip-tags.
    """
    boilerplate, *entries = _entries(playbook)
    if _imported(boilerplate) != "boilerplate.yml":
        raise UserError("it does not start with boilerplate.yml.")
    stock = list(_plays(entries, playbook.parent, {}))
    if not any(map(_drains, stock)):
        raise UserError(f"no play has the role {_PRE}.")
    if not any(_ETCD in _role_names(play) for play in stock):
        raise UserError(f"no play has the role {_ETCD}.")

    draining = [play for play in stock if _drains(play)]
    tags_by_play = [_drain_tags(play, playbook.parents[1] / "roles", *chosen) for play in draining]
    drain_tags = sorted(frozenset().union(*tags_by_play))
    restarting = [play for play, tags in zip(draining, tags_by_play, strict=True) if tags]
    planned_hosts = "{{ lookup('safeupgrade.k8s.cluster_hosts', 'nodes') ~ ':etcd' }}"
    if len(restarting) == 1:  # The tags restart nothing on the other nodes, so those are not due.
        draining, planned_hosts = restarting, restarting[0]["hosts"]

    own_play = partial(_own_play, defaults_role)
    first_host = f"{_LOOKUP}'first_host')"
    plays = [own_play("Plan the roll", planned_hosts, "preflight", __safeupgrade_driver="kubespray_upgrade")]
    last_download = _last_download(stock)
    for earlier, play in zip([{}, *stock], stock, strict=False):
        checking_host = f"{{{{ {_LOOKUP}'hosts', among={first_host}) }}}}"
        asks_etcd = _ETCD in _role_names(earlier) or str(earlier.get("hosts")).startswith("etcd")
        plays.append(
            own_play("Check the cluster", checking_host, "safeupgrade", "pass_on", __safeupgrade_asks_etcd=asks_etcd)
        )
        if not earlier:
            backup = own_play("Back up etcd", "etcd:kube_control_plane", "safeupgrade", "back_up")
            plays.append(_held_back({**backup, "become": True, "any_errors_fatal": True, "vars": {}}))
        if earlier is last_download:
            plays.append(_held_back(_trial_play(defaults_role), "due_hosts"))
        if _ETCD in _role_names(play):
            has_tools = (playbook.parents[1] / "roles" / _ETCD_TOOLS).is_dir()
            plays += _etcd_plays(play, downloads=has_tools and not chosen[0] & {"all", _DOWNLOAD})
            continue
        if play not in draining:
            plays.append(_held_back(_unless_downloaded(play) if play is last_download else play))
            continue
        tagged = {**play, "roles": [_tagged(role, drain_tags) for role in _with_keeping(play)]}
        plays.append(_with_planned_batches(tagged, "due_hosts"))
        if play.get("serial") != 1:  # once more, for the workers that it has put off
            plays.append(_with_planned_batches(tagged, "planned_hosts"))
    plays.append(own_play("End the roll", f"{{{{ {first_host} }}}}", "finish"))
    shared = {"__safeupgrade_drain_tags": drain_tags}
    return [boilerplate, *({**play, "vars": {**play.get("vars", {}), **shared}} for play in plays)]


def derived_preparation(playbook: Path, defaults_role: str) -> list[Json]:
    """Returns kubespray's plays up to its downloads, with only the checks of its role preinstall, and the trial."""
    boilerplate, *entries = _entries(playbook)
    stock = list(_plays(entries, playbook.parent, {}))
    last = _last_download(stock)
    plays = []
    for play in stock[: stock.index(last) + 1] if last else ():  # With no downloads, the trial says what it lacks.
        tasks = [task for role in play.get("roles", ()) for task in _as_harmless_tasks(_as_mapping(role))]
        tasks += [_NOTE_DOWNLOADS] if play is last else []
        plays.append({**play, "roles": [], "tasks": [*tasks, *play.get("tasks", ())]})
    return [boilerplate, *plays, _trial_play(defaults_role)]


def _unless_downloaded(play: Json) -> Json:
    """Has the role download pass over the hosts that still have all that kubespray_prepare has downloaded there."""
    index = _role_names(play).index(_DOWNLOAD)
    role = _as_mapping(play["roles"][index])
    conditions = role.get("when", [])
    when = [
        "__safeupgrade_downloads.rc | default(1) != 0",
        *(conditions if isinstance(conditions, list) else [conditions]),
    ]
    roles = [*play["roles"][:index], {"role": _FIND_DOWNLOADS, "tags": _DOWNLOAD}, {**role, "when": when}]
    return {**play, "roles": [*roles, *play["roles"][index + 1 :]]}


def _as_harmless_tasks(role: Json) -> Iterator[Json]:
    name = role_name(role)
    keywords: Json = {key: role[key] for key in ("when", "tags") if key in role}
    for part in _PREINSTALL_CHECKS if name == _PREINSTALL else ["main"]:
        yield {"name": name, "ansible.builtin.import_role": {"name": name, "tasks_from": part}, **keywords}


def _last_download(stock: list[Json]) -> Json | None:
    before_any_drain = takewhile(lambda play: not _drains(play), stock)
    return next(reversed([play for play in before_any_drain if _DOWNLOAD in _role_names(play)]), None)


def _trial_play(defaults_role: str) -> Json:
    play = _own_play(
        defaults_role, "Try the new programs", "kube_control_plane:kube_node", "safeupgrade", "try_settings"
    )
    play["tasks"][0]["tags"] = ["node", "kubelet", "control-plane", "master"]
    return {**play, "become": True, "any_errors_fatal": True, "vars": {}}


def _etcd_plays(play: Json, *, downloads: bool) -> list[Json]:
    """Splits the play in two, since its hosts must get their certificates together.

    The first leaves the members as they are, as scale.yml has it do. The second takes them one at a time.
    It `downloads` etcd where the tags leave that out, since from v2.31 the role would fail halfway for want of it.
    """
    index = _role_names(play).index(_ETCD)
    role = _as_mapping(play["roles"][index])

    def roles_with(**variables: bool) -> list[Json]:
        changed = {**role, "vars": {**role.get("vars", {}), **variables}}
        return [*play["roles"][:index], changed, *play["roles"][index + 1 :]]

    conditions: Json = {key: role[key] for key in ("when", "tags") if key in role}
    tools = [{"name": "Download etcd", "ansible.builtin.import_role": {"name": _ETCD_TOOLS}, **conditions}]

    def guard(name: str) -> Json:
        return {"name": "Guard etcd", "ansible.builtin.import_tasks": f"{_TASKS}/{name}.yml", **conditions}

    certificates = {**play, "roles": roles_with(etcd_cluster_setup=False, etcd_events_cluster_setup=False)}
    members = {
        **play,
        "name": f"{play.get('name')}, one member at a time",
        "hosts": f"{{{{ {_LOOKUP}'etcd_members') }}}}",
        "serial": 1,
        "strategy": _STRATEGY,
        "roles": roles_with(force_etcd_cert_refresh=False),
        "pre_tasks": [guard("before_member"), *(tools if downloads else ()), *play.get("pre_tasks", ())],
        "post_tasks": [*play.get("post_tasks", ()), guard("after_member")],
    }
    return [_held_back(certificates), members]


def _with_keeping(play: Json) -> list[Json | str]:
    """Returns the play's roles. In that of the workers, what the work replaces is kept after the drain."""
    roles, names = play["roles"], _role_names(play)
    if _KUBELET not in names or _KUBEADM in names:
        return list(roles)
    index = names.index(_PRE)
    return [*roles[: index + 1], {**_as_mapping(roles[index]), "role": _KEEP}, *roles[index + 1 :]]


def _as_mapping(role: Json | str) -> Json:
    return role if isinstance(role, dict) else {"role": role}


def unguarded_steps(variables: Variables) -> list[str]:
    """Tells what the derived plays may still do to every node at once."""
    if variables.text("resolvconf_mode") != "host_resolvconf" or variables.text("dns_mode") == "none":
        return []
    return [
        "If this run changes the nodes' resolver settings, kubespray restarts every kubelet and every API server at "
        "once. The roll cannot guard that, and only checks the cluster afterwards."
    ]


def stops_etcd_together(kubespray: Path, deployment_type: str) -> bool:
    """Says whether the checkout stops etcd to install it, in a play that takes more than one host at a time."""
    directory = kubespray / "playbooks"
    plays = _plays(_entries(directory / "upgrade_cluster.yml"), directory, {})
    is_together = any(_ETCD in _role_names(play) and play.get("serial") != 1 for play in plays)
    return is_together and stops_etcd(kubespray / "roles", deployment_type)


def _drain_tags(play: Json, roles: Path, only: Tags, skipped: Tags) -> Tags:
    """Returns those of the run's tags that select a restart in this play, where none selects its drain."""
    drain = tags_of(play) | tags_of(play["roles"][_role_names(play).index(_PRE)])
    if only & {"all", "tagged", *drain} or skipped & drain:
        return frozenset()
    found: set[str] = set()
    for role in play["roles"]:
        name = role_name(role)
        restarts = [] if name in (_PRE, _POST) else restarts_of(roles, name)
        for own in restarts or ([frozenset()] if name in _RESTARTING else []):
            tags = own | tags_of(role)
            if not tags & skipped:
                found |= tags & only
    return frozenset(found)


def _tagged(role: Json | str, drain_tags: list[str]) -> Json | str:
    """Gives the drain and the uncordon these tags too."""
    if not drain_tags or role_name(role) not in (_PRE, _KEEP, _POST):
        return role
    return {**_as_mapping(role), "tags": [*sorted(tags_of(role)), *drain_tags]}


def derived_removal(playbook: Path, defaults_role: str) -> list[Json]:
    """Returns kubespray's own checks, the forecast, its other plays if the removal goes on, and the end of the roll."""
    entries = _entries(playbook)
    after_checks = [_imported(entry) for entry in entries] + ["boilerplate.yml"]
    split = after_checks.index("boilerplate.yml") + 1
    draining = [entry for entry in entries[split:] if _PRE_REMOVE.intersection(_role_names(entry))]
    if len(draining) != 1:
        raise UserError("it does not have one play with the role pre_remove after boilerplate.yml.")
    driver = "kubespray_remove_node"
    plays = [
        *entries[:split],
        _own_play(
            defaults_role, "Forecast the removal", draining[0]["hosts"], "preflight", __safeupgrade_driver=driver
        ),
    ]
    for entry in entries[split:]:
        if _imported(entry):
            conditions = entry.get("when", [])
            plays.append(
                {
                    **entry,
                    "when": [f"{_LOOKUP}'is_going')", *(conditions if isinstance(conditions, list) else [conditions])],
                }
            )
        else:
            plays.append({**_held_back({**entry, "vars": entry.get("vars") or {}}), "strategy": _STRATEGY})
    return [*plays, _own_play(defaults_role, "End the roll", f"{{{{ {_LOOKUP}'first_host') }}}}", "finish")]


def _own_play(
    defaults_role: str, name: str, hosts: str, role: str, tasks_from: str = "main", **variables: object
) -> Json:
    task = {"name": f"safeupgrade.k8s.{role}", "tasks_from": tasks_from, "rolespec_validate": False}
    return {
        "name": name,
        "hosts": hosts,
        "gather_facts": False,
        "strategy": _STRATEGY,
        "environment": "{{ proxy_disable_env | default({}) }}",
        "roles": [{"role": defaults_role, "when": False}],  # for its variables alone
        "tasks": [{"name": name, "ansible.builtin.import_role": task, "vars": variables, "tags": ["always"]}],
    }


def _entries(playbook: Path) -> list[Json]:
    try:
        entries = yaml.safe_load(playbook.read_bytes())
    except (OSError, yaml.YAMLError):
        entries = None
    if not entries or not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise UserError(f"{playbook.name} cannot be read as a list of plays.")
    return entries


def _imported(entry: Json) -> str:
    return next((str(entry[key]) for key in _IMPORTS if key in entry), "")


def _plays(entries: list[Json], directory: Path, variables: Json) -> Iterator[Json]:
    """Yields the plays, with those of imported playbooks, so that a pause can hold these back too."""
    for entry in entries:
        name = _imported(entry)
        if not name:
            yield {**entry, "vars": {**(entry.get("vars") or {}), **variables}}
        elif "/" in name or entry.keys() - {"name", "vars", *_IMPORTS}:
            raise UserError(f"it imports {name} from another directory, or with more than variables.")
        else:
            yield from _plays(_entries(directory / name), directory, {**(entry.get("vars") or {}), **variables})


def _role_names(play: Json) -> list[str]:
    return list(map(role_name, play.get("roles") or ()))


def _drains(play: Json) -> bool:
    ours = [name for name in _role_names(play) if name in (_PRE, _POST)]
    elsewhere = str({key: value for key, value in play.items() if key != "roles"})
    if ours not in ([], [_PRE, _POST]) or _PRE in elsewhere or _POST in elsewhere:
        raise UserError(f"the play '{play.get('name')}' does not list the roles {_PRE} and {_POST} once each.")
    return bool(ours)


def _held_back(play: Json, term: str = "hosts") -> Json:
    hosts = ",".join(play["hosts"]) if isinstance(play.get("hosts"), list) else play.get("hosts")
    return {
        **play,
        "hosts": f"{{{{ {_LOOKUP}'{term}', among=__safeupgrade_stock_hosts) }}}}",
        "vars": {**play["vars"], "__safeupgrade_stock_hosts": hosts},
    }


def _with_planned_batches(play: Json, term: str) -> Json:
    derived = {**_held_back(play, term), "strategy": _STRATEGY}
    if _KUBEADM in (names := _role_names(play)):
        index = names.index(_KUBEADM)
        derived["roles"] = [*play["roles"][:index], {"role": _AWAIT, "tags": "node"}, *play["roles"][index:]]
    derived["vars"]["__safeupgrade_stock_serial"] = play.get("serial", 0)
    if play.get("serial") != 1:
        derived["serial"] = (
            f"{{{{ {_LOOKUP}'serial', among=__safeupgrade_stock_hosts) or __safeupgrade_stock_serial }}}}"
        )
    # One node's failure must not cut the others of its batch off. The roll stops once they are back.
    derived["any_errors_fatal"] = "{{ any_errors_fatal | default(false) }}"
    return derived
