# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Opens a roll, and takes a play's hosts into it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from ...module_utils._model.errors import UserError, did_you_mean
from ...module_utils._model.text import listed
from ...module_utils._operations.operation import CheckResult
from ...module_utils._plan.plan import finished_earlier
from ...module_utils._plan.pools import empty_pool_findings, share_out
from .._cluster_access import ClusterAccess, address_of
from .._inventories import KUBESPRAY_NODES
from .._play import Play
from . import home, refusals
from .controls import kured, metrics, notify, record, silences, staging, window
from .settings import Driver, HostSettings, roll_settings
from .state import OUT, NodeRun, Phase, Plays, Roll, Run, node_names
from .step import Step
from .work import work_of_play

# The controls are asked in this order. At the end, those that need no cluster come first, as that may be gone.
CONTROLS = (
    staging.Staging,
    record.Record,
    notify.Notify,
    window.Window,
    kured.Kured,
    metrics.Metrics,
    silences.Silences,
)


def open_roll(
    play: Play, run: Run, store: Callable[[], None], driver: Driver, *, has_preflight: bool, only_plans: bool = False
) -> Step:
    """Adds a roll to the run before anything is checked, so that a refusal is told as every other ending is."""
    run.started = run.started or play.now()
    variables = play.variables(play.host)
    settings = roll_settings(variables, driver, only_plans=only_plans)
    if settings.applies and play.why_no_roll:
        raise UserError(play.why_no_roll)
    controls = [control(variables, run.started) for control in CONTROLS] if settings.applies else []
    hosts = _peers(play, driver)
    plays = Plays(hosts, dict(variables.read), set(play.events.lost))
    access = ClusterAccess.of(play, variables.text("safeupgrade_snapshot"))
    access.name = variables.text("safeupgrade_cluster")
    access.asks_etcd = not (driver.undoes or driver.removes or access.snapshot)
    name = settings.name or play.playbook
    roll = Roll(f"{play.run}@{play.now()}", name, settings, controls, access, plays, play.is_check, play.now())
    roll.play, roll.host, roll.health.checked_at = play.id, play.host, play.events.tasks_run
    run.rolls.append(roll)
    refusals.require_agreement(play, hosts)
    for host in [play.host] if has_preflight else hosts:  # A preflight honours all that may differ between hosts.
        refusals.refuse_unhonoured(play.variables(host), settings, has_preflight=has_preflight)
    if variables.is_set("safeupgrade_hosts") and set(hosts) - set(play.hosts_in(variables.value("safeupgrade_hosts"))):
        raise UserError("safeupgrade_hosts chooses the hosts only of rolling_upgrade. Here, use --limit.")
    if driver.name == "kubespray_upgrade":  # Its hosts of etcd alone are no nodes.
        node_hosts = {host for group in KUBESPRAY_NODES for host in play.groups.get(group, ())}
        hosts = [host for host in hosts if host in node_hosts]
        plays.has_first_server = not set(hosts).isdisjoint(play.groups.get("kube_control_plane", [])[:1])
    _survey(play, roll, hosts)
    roll.nodes = {host: NodeRun(host, node) for node, host in _hosts_by_node(roll, hosts).items()}
    access.home = home.find_home(roll)
    return Step(play, run, roll, store)


def _peers(play: Play, driver: Driver) -> list[str]:
    """Returns the hosts that the roll will probably take. A play of one's own may go on to another cluster."""
    hosts = [host for host in play.hosts if host not in play.events.lost]
    if driver.name != "roles":
        return hosts
    if refusals.is_overlay(play.variables(play.host)) and play.groups.get("kube_node"):  # Its workers come later.
        hosts += [host for host in play.hosts_in("kube_node") if host not in hosts]
    address = address_of(play.variables(play.host))
    return [host for host in hosts if host in play.batch or address_of(play.variables(host)) == address]


def _survey(play: Play, roll: Roll, hosts: Iterable[str]) -> None:
    """Looks at the cluster, finds the node of each host, and shares the workers out among the pools."""
    access, pools = roll.access, []
    access.take_survey(play, (pool.selector for pool in roll.settings.pools if pool.selector))
    access.match(play, hosts)
    for pool in roll.settings.pools:
        if pool.group and pool.group not in play.groups:
            hint = did_you_mean(pool.group, play.groups)
            raise UserError(f"safeupgrade_pools: the inventory has no group {pool.group}.{hint}")
        members = play.groups[pool.group] if pool.group else ()
        access.match(play, (host for host in members if host not in access.node_of))
        nodes = access.survey.selected.get(pool.selector) or [access.node_of.get(host, "") for host in members]
        pools.append(pool._replace(selector="", nodes=nodes))
    roll.schedule.pools = share_out(pools, access.survey.addresses.keys() - set(access.survey.control_plane))


def _hosts_by_node(roll: Roll, hosts: Sequence[str]) -> dict[str, str]:
    nodes = {host: roll.access.node_of[host] for host in hosts if host in roll.access.node_of}
    for node, count in Counter(nodes.values()).items():
        if count > 1:
            twins = listed(host for host in nodes if nodes[host] == node)
            raise UserError(f"The hosts {twins} all stand for the node {node}. Give each its own safeupgrade_node.")
    return {node: host for host, node in nodes.items()}


def read_task_files(step: Step, settings: Iterable[HostSettings]) -> None:
    """Parses each file now, so that a mistake in it is not found in the middle of the night."""
    play, roll = step.play, step.roll
    for paths in roll.settings.hooks.values():
        for path in paths:
            play.read_task_file(path)
    on_hosts = {roll.work.task_file, *(path for own in settings for paths in own.hooks.values() for path in paths)}
    # Where Ansible finds a relative path of kubespray's post_upgrade_hooks depends on the role that includes it.
    files = {path: play.read_task_file(path) for path in sorted(on_hosts) if path.startswith("/")}
    if roll.work.task_file and not files[roll.work.task_file].is_selected:
        raise UserError(f"The run's tags select no task of {roll.work.task_file}, so there is no work to do.")
    roll.plays.needs_become = any(file.needs_become for file in files.values())
    upgrades_kubespray = roll.settings.driver.name == "kubespray_upgrade"
    roll.plays.needs_host = upgrades_kubespray or any(file.needs_host for file in files.values())


def enter_batch(step: Step, batch: Sequence[str]) -> None:
    """Takes in a batch that the play has chosen. It may come with a host again."""
    roll = step.roll
    if step.play.id not in roll.plays.entered:
        _enter_play(step)
    has_had_a_wave = roll.schedule.numbers()
    for run in roll.in_phase(*OUT, Phase.DONE, Phase.FAILED, Phase.SKIPPED, among=batch):
        if run.host in has_had_a_wave:  # and is not one that the preflight has skipped
            roll.nodes[run.host] = NodeRun(run.host, run.node)
    refusals.refuse_wide_batch(roll, batch)


def _enter_play(step: Step) -> None:
    """Makes the play's hosts due, but for those that an earlier run of the same play has finished."""
    play, roll = step.play, step.roll
    hosts = [host for host in _peers(play, roll.settings.driver) if host in play.hosts]
    refusals.require_agreement(play, hosts)
    refusals.require_unchanged(play.variables(play.host), roll.plays.variables)
    _require_nodes(step, hosts)
    roll.work = work_of_play(play.variables(play.host), play.digest())
    home.enter(step)
    roll.done_earlier &= {*roll.not_due, *node_names(roll.nodes.values())}  # The others may have had other work.
    home.resume(roll)
    survey, resumption = roll.access.survey, home.resumption_of(roll)
    runs = [roll.nodes.setdefault(host, NodeRun(host, node)) for node, host in _hosts_by_node(roll, hosts).items()]
    read_task_files(step, step.settings_of(runs).values())
    empty_pools = map(step.health().policy.judge, empty_pool_findings(roll.schedule.pools))
    if (pools := CheckResult("The roll changed nothing", list(empty_pools))).has_failed:
        raise UserError(pools.message)
    for run in runs:
        roll.not_due.pop(run.node, None)
        mark = survey.finished.get(run.node)
        if run.phase == Phase.DUE and mark and run.node not in survey.cordoned and resumption.accepts(mark):
            roll.not_due[roll.nodes.pop(run.host).node] = finished_earlier(mark)
        else:
            roll.done_earlier.discard(run.node)
    home.queue_owed_hooks(step)
    roll.plays.entered.add(play.id)


def enter_returning(step: Step, hosts: Sequence[str]) -> list[NodeRun]:
    """Returns the nodes that these hosts have out, also where an earlier run drained them, or a play tries again."""
    roll = step.roll
    known = {run.host for run in roll.in_phase(*OUT, Phase.SKIPPED, among=hosts)}
    if strangers := [host for host in hosts if host not in known]:
        _require_nodes(step, strangers)
        home.enter(step)
        roll.has_begun = True
    for host in strangers:
        if (node := roll.access.node_of[host]) not in roll.not_due:
            roll.nodes[host] = NodeRun(host, node, Phase.WORKING)
            roll.done_earlier.discard(node)
    return roll.in_phase(Phase.WORKING, among=hosts)


def _require_nodes(step: Step, hosts: Sequence[str]) -> None:
    """Finds the node of each host. The cluster is surveyed again only if a node is new to the roll."""
    access = step.roll.access
    access.match(step.play, hosts)
    if any(access.node_of.get(host) not in access.survey.addresses for host in hosts):
        _survey(step.play, step.roll, hosts)
    if nameless := [host for host in hosts if host not in access.node_of]:
        raise UserError(f"{listed(nameless)} stands for no node. Set safeupgrade_node to the name of one.")
