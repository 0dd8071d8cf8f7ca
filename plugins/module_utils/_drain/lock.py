# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""A Lease that serialises "forecast, then cordon", so that two runs never count on the same spare room."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from .._kube.api import Api
from .._kube.errors import ApiError
from .._kube.kinds import path_of
from .._model.annotations import HEARTBEAT_EXPIRY
from .._model.controller import AnsibleController
from .._model.errors import UserError
from .._model.ownership import describe
from .._model.raw import Json, dig, epoch, timestamp
from .identity import is_alive

LOCK_NAMESPACE, LOCK_NAME = "kube-system", "safeupgrade-k8s"
LOCK_PATH = path_of("Lease", LOCK_NAMESPACE, LOCK_NAME)
_RENEWAL = HEARTBEAT_EXPIRY / 4


@contextmanager
def renewing(renew: Callable[[], object]) -> Iterator[None]:
    """Repeats a sign of life in the background. One that is missed is made up for by the next."""
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(_RENEWAL):
            with suppress(UserError):
                renew()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join(_RENEWAL)


def live_holder(lease: Json, now: float) -> str:
    holder = dig(lease, "spec", "holderIdentity") or ""
    return holder if holder and is_alive(holder, epoch(dig(lease, "spec", "renewTime") or ""), now) else ""


def delete_lock(api: Api, lease: Json) -> None:
    """Deletes the lock's Lease, unless it has changed since it was read."""
    options = {"preconditions": {"resourceVersion": lease["metadata"]["resourceVersion"]}}
    try:
        api.with_retries(lambda: api.send("DELETE", LOCK_PATH, options))
    except ApiError as error:
        if error.code not in (404, 409):
            raise


def _claim(api: Api, run: str) -> Json:
    renewed = timestamp(api.now()).replace("Z", ".000000Z")
    return {"holderIdentity": run, "leaseDurationSeconds": int(HEARTBEAT_EXPIRY), "renewTime": renewed}


def _acquire(api: Api, run: str, controller: AnsibleController, deadline: float) -> None:
    def create() -> None:
        api.send("POST", path_of("Lease", LOCK_NAMESPACE), {"metadata": {"name": LOCK_NAME}, "spec": _claim(api, run)})

    told = False
    while True:
        try:
            api.with_retries(create)
            return
        except ApiError as error:
            if error.code != 409:
                raise
        current = api.find(LOCK_PATH)
        holder = live_holder(current, api.now()) if current else ""
        if holder == run:
            return
        if current and not holder:
            delete_lock(api, current)
        elif holder:
            if time.monotonic() > deadline:
                raise UserError(f"Another run ({describe(holder)}) still holds the Lease {LOCK_NAMESPACE}/{LOCK_NAME}.")
            if not told:
                controller.say(f"waiting for another run ({describe(holder)}) to cordon its nodes")
            told = True
            time.sleep(0.1)
        controller.check()


@contextmanager
def cluster_lock(api: Api, run: str, controller: AnsibleController, deadline: float) -> Iterator[None]:
    def is_ours(lease: Json | None) -> bool:
        return bool(dig(lease, "spec", "holderIdentity") == run)

    def renew() -> None:
        api.update(LOCK_PATH, lambda lease: {"spec": _claim(api, run)} if is_ours(lease) else None)

    _acquire(api, run, controller, deadline)
    try:
        with renewing(renew):
            yield
    finally:
        with suppress(UserError):  # left behind, it expires
            lease = api.find(LOCK_PATH)
            if lease and is_ours(lease):
                delete_lock(api, lease)
