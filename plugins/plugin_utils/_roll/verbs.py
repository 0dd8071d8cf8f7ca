# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Carries out the verb that a task of the roles names."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from ...module_utils._model.errors import UserError
from ...module_utils._model.raw import Json
from .._cluster_access import address_of
from .._inventories import is_kubespray
from .._play import Play, Store
from . import engine, failures, hosts, planning
from .home import SecondStartError
from .opening import open_roll
from .refusals import require_linear
from .settings import DRIVERS, Driver
from .state import Run
from .step import Step
from .summary import headline

_OF_A_HOST = {verb.__name__: verb for verb in (hosts.check_host, hosts.arrive, hosts.note_failure)}
# These have nothing to do where no roll is open, as after a plan that was not to be applied.
_VERBS = (engine.begin, engine.confirm, engine.pass_on, engine.take_out, engine.await_leaders, engine.finish)
_OF_A_ROLL = {verb.__name__: verb for verb in _VERBS}
_OPENING_A_ROLL = {verb.__name__: verb for verb in (engine.admit, engine.verify, engine.bring_back)}
VERBS = ["survey", "plan", "ask_etcd", *_OF_A_HOST, *_OF_A_ROLL, *_OPENING_A_ROLL]


def perform_step(play: Play, store: Store[Run], arguments: Json) -> Json:
    verb = arguments["step"]
    try:
        if verb in ("arrive", "survey", *_OPENING_A_ROLL):
            require_linear(play)
        if verb == "ask_etcd":
            return hosts.ask_etcd(play, store, arguments.get("member") or play.host)
        if verb in _OF_A_HOST:
            return _OF_A_HOST[verb](play, store)
    except UserError as error:
        return {"failed": True, "msg": str(error)}
    with store.edit() as run:
        write = partial(store.write, run)
        try:
            result = _perform(play, run, write, arguments)
        except SecondStartError as error:
            return {"failed": True, "msg": str(error)}
        except (UserError, engine.StoppedError) as error:
            result = {"failed": True, "msg": _stop(run, error)}
        if roll := run.current:
            roll.play, roll.host = play.id, play.host
            if not roll.settings.applies and (verb == "plan" or result.get("failed")):
                run.rolls.remove(roll)
            else:
                Step(play, run, roll, write).save()
    return result


def _perform(play: Play, run: Run, write: Callable[[], None], arguments: Json) -> Json:
    verb, playbook = arguments["step"], arguments.get("driver") or "roles"
    if verb == "survey":
        return _survey(play, run, write, playbook)
    if verb in _OPENING_A_ROLL:
        return _OPENING_A_ROLL[verb](_step_for_role(play, run, write, DRIVERS[playbook]))
    if run.current is None or (verb in ("plan", "begin") and run.current.play != play.id):
        return {}
    step = Step(play, run, run.current, write)
    return planning.plan(step, arguments.get("later_versions")) if verb == "plan" else _OF_A_ROLL[verb](step)


def _survey(play: Play, run: Run, write: Callable[[], None], playbook: str) -> Json:
    driver = _planned_driver(play) if playbook == "plan" else DRIVERS[playbook]
    if driver.is_ours and any(roll.stop.is_failure for roll in run.rolls):
        raise UserError("An earlier roll of this run has stopped, so this one does not start.")
    if driver.is_ours and run.pause:
        play.show(f"This roll does not start, because an earlier one of this run has paused. {run.pause}")
        return {}
    return planning.find_work(open_roll(play, run, write, driver, has_preflight=True, only_plans=playbook == "plan"))


def _planned_driver(play: Play) -> Driver:
    """Returns the driver that the inventory and the variables of the playbook plan are for."""
    variables = play.variables(play.host)
    names_tasks = variables.is_set("safeupgrade_tasks") or variables.is_set("safeupgrade_hosts")
    return DRIVERS["rolling_upgrade" if names_tasks or not is_kubespray(play.groups) else "kubespray_upgrade"]


def _step_for_role(play: Play, run: Run, write: Callable[[], None], driver: Driver) -> Step:
    """Goes on with the open roll on the task's cluster, or else opens one."""
    address = address_of(play.variables(play.host))
    for roll in reversed(run.open_rolls):
        is_fit = roll.settings.driver.removes or not driver.removes
        if roll.access.address == address and roll.access.survey.addresses and is_fit:
            run.rolls.remove(roll)
            run.rolls.append(roll)
            return Step(play, run, roll, write)
    step = open_roll(play, run, write, driver, has_preflight=False)
    if driver.removes:
        planning.plan(step, None)
    return step


def _stop(run: Run, error: Exception) -> str:
    """Notes why the roll stops, and returns the message of the task that fails."""
    roll = run.current
    if roll is None or not roll.settings.applies:
        return str(error)
    if isinstance(error, UserError):
        failures.note_error(roll, error)
    roll.stop.has_failed_a_task = True
    return headline(roll)
