# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Derives the plays of kubespray_upgrade from kubespray's upgrade_cluster.yml."""

from functools import partial
from pathlib import Path

from ...module_utils._model.errors import UserError
from ...module_utils._model.raw import Json
from .._variables import COLLECTION
from .plays import FIND_DOWNLOADS, LINEAR, held_back, last_play, own_play, state, template, trial_play, with_condition
from .roles import Tags, restarts_of, role_name, tags_of
from .stock import (
    DOWNLOAD,
    ETCD,
    POST,
    PRE,
    PREINSTALL,
    as_mapping,
    conditions_of,
    drains,
    last_download,
    read_plays,
    role_names,
    selection_of,
)

_KUBELET, _KUBEADM, _KEEP = "kubernetes/node", "kubernetes/control-plane", "upgrade/keep_previous"
_ETCD_TOOLS, _INCLUDE_DOWNLOAD = "etcdctl_etcdutl", "upgrade/include_download"
_TASKS = COLLECTION / "playbooks/tasks/kubespray"
# These are taken to restart something even if none of their tasks is seen to.
_RESTARTING = ("container-engine", _KUBELET, "kubernetes/kubeadm", _KUBEADM, "upgrade/system-upgrade")
_BEFORE_A_NODES_TURN = {PREINSTALL, "network_plugin"}
_NO_TAGS: tuple[Tags, Tags] = (frozenset(["all"]), frozenset())


def derived_plays(playbook: Path, defaults_role: str, chosen: tuple[Tags, Tags] = _NO_TAGS) -> list[Json]:
    """Returns kubespray's own checks, the preflight, each of its plays behind a check, and the end of the roll.

    `chosen` are the run's --tags and --skip-tags.
    """
    (boilerplate, stock), roles = read_plays(playbook), playbook.parents[1] / "roles"
    draining = [play for play in stock if drains(play)]
    if not draining:
        raise UserError(f"no play has the role {PRE}.")
    if not any(ETCD in role_names(play) for play in stock):
        raise UserError(f"no play has the role {ETCD}.")

    last_drain, downloading = stock.index(draining[-1]), last_download(stock)
    tags_by_play = [_drain_tags(play, roles, *chosen) for play in draining]
    drain_tags = sorted(frozenset().union(*tags_by_play))
    restarting = [play for play, tags in zip(draining, tags_by_play, strict=True) if tags]
    planned_hosts = "{{ lookup('safeupgrade.k8s.cluster_hosts', 'nodes') ~ ':etcd' }}"
    if len(restarting) == 1:  # The tags restart nothing on the other nodes, so those are not due.
        draining, planned_hosts = restarting, restarting[0]["hosts"]

    own = partial(own_play, defaults_role)
    backup = own("Back up etcd", "etcd:kube_control_plane", "safeupgrade", "back_up")
    plays = [own("Plan the roll", planned_hosts, "preflight", __safeupgrade_driver="kubespray_upgrade")]
    for number, (earlier, play) in enumerate(zip([{}, *stock], stock, strict=False)):
        plays.append(_check_play(defaults_role, earlier))
        if not earlier:
            plays.append(held_back({**backup, "become": True, "any_errors_fatal": True}))
        if earlier is downloading:
            plays.append(held_back(trial_play(defaults_role), "due_hosts"))
        if ETCD in role_names(play):
            has_tools = (roles / _ETCD_TOOLS).is_dir()
            plays += _etcd_plays(play, downloads=has_tools and not chosen[0] & {"all", DOWNLOAD})
        elif play in draining:
            plays += _draining_plays(_with_download_included(play), drain_tags)
        else:
            is_repeated = number < last_drain and _BEFORE_A_NODES_TURN.intersection(role_names(play))
            lighter = _without_needless_work(play, defaults_role, is_downloading=play is downloading)
            plays.append(held_back(lighter, "unfinished_hosts" if is_repeated else "hosts"))
    plays.append(last_play(defaults_role))
    shared = {"__safeupgrade_drain_tags": drain_tags}
    return [boilerplate, *({**play, "vars": {**play.get("vars", {}), **shared}} for play in plays)]


def _check_play(defaults_role: str, earlier: Json) -> Json:
    host = template(state("hosts", among=state("first_host")))
    asks_etcd = ETCD in role_names(earlier) or str(earlier.get("hosts")).startswith("etcd")
    return own_play(
        defaults_role, "Check the cluster", host, "safeupgrade", "pass_on", __safeupgrade_asks_etcd=asks_etcd
    )


def _role(play: Json, name: str) -> Json:
    return as_mapping(play["roles"][role_names(play).index(name)])


def _replaced(play: Json, name: str, *roles: Json) -> Json:
    """Returns the play with these roles in the place of the one that is named."""
    index = role_names(play).index(name)
    return {**play, "roles": [*play["roles"][:index], *roles, *play["roles"][index + 1 :]]}


def _without_needless_work(play: Json, defaults_role: str, *, is_downloading: bool) -> Json:
    if is_downloading:
        play = _unless_downloaded(play)
    return _without_idle_hosts(_with_download_included(play), defaults_role)


def _unless_downloaded(play: Json) -> Json:
    """Has the role download pass over the hosts that still have all that kubespray_prepare has downloaded there."""
    download = with_condition(_role(play, DOWNLOAD), "__safeupgrade_downloads.rc | default(1) != 0")
    return _replaced(play, DOWNLOAD, {"role": FIND_DOWNLOADS, "tags": DOWNLOAD}, download)


def _with_download_included(play: Json) -> Json:
    """Loads the role download only where it is to run. To skip it, Ansible would render every download on each host."""
    if DOWNLOAD not in role_names(play):
        return play
    return _replaced(play, DOWNLOAD, {**_role(play, DOWNLOAD), "role": _INCLUDE_DOWNLOAD})


def _without_idle_hosts(play: Json, defaults_role: str) -> Json:
    """Ends a play at once on a host that would skip all its roles, since Ansible starts a process to skip each task."""
    roles = [as_mapping(role) for role in play.get("roles", ()) if role_name(role) != defaults_role]
    if not roles or not all(map(conditions_of, roles)) or play.keys() & {"pre_tasks", "tasks", "post_tasks"}:
        return play
    skips = ["not ({})".format(" and ".join(f"({item})" for item in conditions_of(role))) for role in roles]
    return {**play, "pre_tasks": [{"name": "Leave out idle hosts", "ansible.builtin.meta": "end_host", "when": skips}]}


def _etcd_plays(play: Json, *, downloads: bool) -> list[Json]:
    """Splits the play in two, since its hosts must get their certificates together.

    The first leaves the members as they are, as scale.yml has it do. The second takes them one at a time.
    It `downloads` etcd where the tags leave that out, since from v2.31 the role would fail halfway for want of it.
    """
    role = _role(play, ETCD)

    def with_variables(**variables: object) -> Json:
        return _replaced(play, ETCD, {**role, "vars": {**role.get("vars", {}), **variables}})

    def guard(name: str) -> Json:
        return {"name": "Guard etcd", "ansible.builtin.import_tasks": f"{_TASKS}/{name}.yml", **selection_of(role)}

    tools = [{"name": "Download etcd", "ansible.builtin.import_role": {"name": _ETCD_TOOLS}, **selection_of(role)}]
    certificates = {
        **with_variables(etcd_cluster_setup=False, etcd_events_cluster_setup=False),
        "pre_tasks": [guard("before_certificates"), *play.get("pre_tasks", ())],
    }
    members = {
        **with_variables(cert_management="none"),  # Each member's turn would otherwise make the certificates again.
        "name": f"{play.get('name')}, one member at a time",
        "hosts": template(state("etcd_members")),
        "serial": 1,
        "strategy": LINEAR,
        "pre_tasks": [guard("before_member"), *(tools if downloads else ()), *play.get("pre_tasks", ())],
        "post_tasks": [*play.get("post_tasks", ()), guard("after_member")],
    }
    return [held_back(certificates, "unfinished_hosts"), members]


def _draining_plays(play: Json, drain_tags: list[str]) -> list[Json]:
    """Gives the play the plan's batches. That of the workers comes once more, for those that it has put off."""
    if _KUBELET in role_names(play) and _KUBEADM not in role_names(play):
        # What the work replaces on a worker is kept after the drain.
        play = _replaced(play, PRE, _role(play, PRE), {**_role(play, PRE), "role": _KEEP})
    play = {
        **play,
        "roles": [_tagged(role, drain_tags) for role in play["roles"]],
        "strategy": LINEAR,
        "vars": {**play["vars"], "__safeupgrade_stock_serial": play.get("serial", 0)},
        # One node's failure must not cut the others of its batch off. The roll stops once they are back.
        "any_errors_fatal": "{{ any_errors_fatal | default(false) }}",
    }
    if play.get("serial") == 1:
        return [held_back(play, "due_hosts")]
    play["serial"] = template(f"{state('serial', '__safeupgrade_stock_hosts')} or __safeupgrade_stock_serial")
    return [held_back(play, "due_hosts"), held_back(play, "planned_hosts")]


def _drain_tags(play: Json, roles: Path, only: Tags, skipped: Tags) -> Tags:
    """Returns those of the run's tags that select a restart in this play, where none selects its drain."""
    drain = tags_of(play) | tags_of(_role(play, PRE))
    if only & {"all", "tagged", *drain} or skipped & drain:
        return frozenset()
    found: set[str] = set()
    for role in play["roles"]:
        name = role_name(role)
        restarts = [] if name in (PRE, POST) else restarts_of(roles, name)
        for own in restarts or ([frozenset()] if name in _RESTARTING else []):
            tags = own | tags_of(role)
            if not tags & skipped:
                found |= tags & only
    return frozenset(found)


def _tagged(role: Json | str, drain_tags: list[str]) -> Json | str:
    """Gives the drain and the uncordon these tags too."""
    if not drain_tags or role_name(role) not in (PRE, _KEEP, POST):
        return role
    return {**as_mapping(role), "tags": [*sorted(tags_of(role)), *drain_tags]}
