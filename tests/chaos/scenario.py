"""What a seed draws: a cluster, a driver, settings, and the events that befall the roll."""

from dataclasses import dataclass, field
from random import Random

PLANNED = ("rolling_upgrade", "kubespray_upgrade")
DRIVERS = (*PLANNED, "overlay", "own play")
HOOKS = ("before_roll", "before_drain", "after_node", "after_roll", "on_failure")
SIGNALS = ("SIGINT", "SIGTERM", "SIGKILL")
# The first kinds of fault strike the node that has the work, and the later kinds a worker that is already back.
FAULTS_AT_ONCE = ("work fails", "NotReady", "no pod starts", "pods flap")
FAULTS_LATER = ("NotReady later", "pods crash later", "reboots later")
FAULTS = (*FAULTS_AT_ONCE, *FAULTS_LATER)
CHANGES = ("rollout", "scaling", "job", "node joins", "first node leaves", "worker leaves")
# This node is in no inventory, someone else has cordoned it, and it is the first Node by name.
SPARE = "a5"
JOINING = "a1"
SECRET = "s3cret-7f3a9c"
# A run that is to meet a fault waits its timeouts out, so they are short. These are seconds.
SHORT_TIMEOUT, LONG_TIMEOUT = 8, 75


@dataclass(frozen=True)
class Node:
    name: str
    is_worker: bool = True
    zone: str = ""
    pool: str = ""


@dataclass(frozen=True)
class App:
    name: str
    kind: str
    replicas: int = 1
    has_service: bool = False
    has_budget: bool = False
    spread: str = ""  # DoNotSchedule or ScheduleAnyway

    @property
    def least_ready(self) -> int:
        """Returns how many Ready pods a drain has to leave."""
        if self.kind != "Deployment":
            return self.replicas - 1
        return max(1, self.replicas - 1) if self.has_budget else 1

    @property
    def suffers_from_a_move(self) -> bool:
        return self.kind == "Job" or (self.kind == "StatefulSet" and self.replicas == 1)


@dataclass(frozen=True)
class Service:
    name: str
    apps: tuple[str, ...]
    pod: str = ""  # the only one that it selects

    def selects(self, app: str, pod: str) -> bool:
        return app in self.apps and self.pod in ("", pod.partition("/")[0])


@dataclass(frozen=True)
class Event:
    """It happens `delay` seconds after the roll has come to its moment `count` times, over all of its runs.

    The moments are plan, cordon, hand-over, withdrawal, work and return. The work waits for its events.
    """

    what: str
    moment: str
    count: int = 1
    delay: float = 0
    detail: str = ""


@dataclass
class Scenario:
    seed: int
    driver: str
    nodes: list[Node]
    apps: list[App] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    other_services: list[Service] = field(default_factory=list)  # beside those that an application has to itself
    has_spare: bool = False
    confines_apps: bool = False  # to the pool general, so that no application pod can go to the other's canary
    width: int = 1
    canary_soak: int = 0
    wave_soak: int = 0
    max_waves: list[int] = field(default_factory=list)  # for each of the first runs
    has_record: bool = False
    has_webhook: bool = False
    hooks: list[str] = field(default_factory=list)
    skipped: str = ""  # the worker that before_drain skips, in the first run that asks
    work_reboots: bool = False
    mistake: str = ""  # what makes the first run's work impossible
    reruns_unrepaired: bool = False
    asks_status: bool = False

    @property
    def is_planned(self) -> bool:
        return self.driver in PLANNED

    @property
    def servers(self) -> list[str]:
        return [node.name for node in self.nodes if not node.is_worker]

    @property
    def workers(self) -> list[str]:
        return [node.name for node in self.nodes if node.is_worker]

    @property
    def services(self) -> list[Service]:
        return [*(Service(app.name, (app.name,)) for app in self.apps if app.has_service), *self.other_services]

    def pool_of(self, name: str) -> list[str]:
        """Returns the workers that share a pool with this one, which is among them."""
        pool = next(node.pool for node in self.nodes if node.name == name)
        return [node.name for node in self.nodes if node.is_worker and node.pool == pool]

    def app(self, name: str) -> App | None:
        return next((app for app in self.apps if app.name == name), None)


def draw(seed: int) -> Scenario:
    random = Random(seed)
    scenario = Scenario(seed, DRIVERS[seed % len(DRIVERS)], [])
    _draw_nodes(random, scenario)
    _draw_apps(random, scenario)
    _draw_settings(random, scenario)
    _draw_fault(random, scenario)
    for _ in range(random.choice((0, 1, 1, 2))):
        scenario.events.append(_draw_intervention(random, scenario))
    for what in random.sample(CHANGES, random.choice((0, 1, 2, 2))):
        scenario.events.append(_draw_change(random, scenario, what))
    scenario.has_spare |= any(event.what == "first node leaves" for event in scenario.events)
    _draw_services(random, scenario)
    return scenario


def _draw_services(random: Random, scenario: Scenario) -> None:
    if scenario.app("store") and random.random() < 0.4:
        scenario.other_services.append(Service("store-first", ("store",), "store-0"))
    if random.random() < 0.25:
        scenario.apps += [App(name, "StatefulSet") for name in ("blue", "green")]
        scenario.other_services.append(Service("either", ("blue", "green")))


def _draw_nodes(random: Random, scenario: Scenario) -> None:
    servers = 3 if random.random() < 0.2 else 1
    has_pools = scenario.is_planned and servers == 1 and random.random() < 0.35
    workers = 4 if has_pools or (servers == 1 and random.random() < 0.3) else 3
    zones = random.choice((("",), ("east", "west"), ("east", "west", "north")))
    pools = ("general", "general", "batch", "batch") if has_pools else ("",) * workers
    scenario.nodes += [Node(f"cp{number + 1}", is_worker=False) for number in range(servers)]
    for number in range(workers):
        scenario.nodes.append(Node(f"w{number + 1}", zone=zones[number % len(zones)], pool=pools[number]))
    scenario.has_spare = random.random() < 0.2
    scenario.confines_apps = has_pools and random.random() < 0.6


def _draw_apps(random: Random, scenario: Scenario) -> None:
    spreads = ("", "", "ScheduleAnyway", "DoNotSchedule")
    scenario.apps.append(App("shop", "Deployment", random.randint(1, 3), has_service=True))
    optional = (
        (0.5, App("search", "Deployment", random.randint(1, 3), random.random() < 0.5, True, random.choice(spreads))),
        (0.3, App("mailer", "Deployment", random.randint(2, 3), spread=random.choice(spreads))),
        (0.5, App("store", "StatefulSet", random.randint(2, 3), random.random() < 0.5, random.random() < 0.5)),
        (0.2, App("ledger", "StatefulSet")),
        (0.6, App("agent", "DaemonSet")),
        (0.2, App("export", "Job")),
    )
    scenario.apps += [app for chance, app in optional if random.random() < chance]


def _draw_settings(random: Random, scenario: Scenario) -> None:
    scenario.width = random.choice((1, 2, 2))
    scenario.canary_soak = random.choice((0, 2, 5))
    scenario.wave_soak = random.choice((0, 0, 1))
    if random.random() < 0.3:
        up_to_the_canary = len(scenario.servers) + 1
        scenario.max_waves = random.choice(([up_to_the_canary], [up_to_the_canary, 1], [1], [2, 1]))
    scenario.has_record = random.random() < 0.7
    scenario.has_webhook = random.random() < 0.7
    scenario.hooks = [hook for hook in HOOKS if random.random() < 0.3]
    if "before_drain" in scenario.hooks and random.random() < 0.4:
        scenario.skipped = random.choice(scenario.workers)
    scenario.work_reboots = random.random() < 0.3
    if random.random() < 0.12:
        mistakes = ("misspelt task", "unreachable host") if scenario.is_planned else ("misspelt task",)
        scenario.mistake = random.choice(mistakes)
    scenario.asks_status = random.random() < 0.4


def _draw_fault(random: Random, scenario: Scenario) -> None:
    if random.random() < 0.4:
        return
    what = random.choice(("work fails", "no pod starts", *FAULTS))
    canary, last = len(scenario.servers) + 1, len(scenario.nodes)
    if what in FAULTS_LATER:
        count = random.randint(canary + 1, last)
    elif what in ("work fails", "NotReady"):
        count = random.randint(1, last)
    else:
        count = random.choice((canary, canary, canary, canary + 1))
    scenario.events.append(Event(what, "work", count))
    scenario.reruns_unrepaired = what not in ("work fails", "reboots later") and random.random() < 0.35
    if what == "pods flap":
        scenario.canary_soak = 5


def _draw_moment(random: Random, scenario: Scenario) -> tuple[str, int, float]:
    canary = len(scenario.servers) + 1
    moment = random.choice(("cordon", "hand-over", "withdrawal", "work", "work", "return", "return"))
    if moment in ("hand-over", "withdrawal"):
        return moment, random.randint(1, 2), round(random.uniform(0, 0.6), 2)
    count = random.choice((canary, random.randint(1, len(scenario.nodes) - 1)))
    return moment, count, 0 if moment == "work" else round(random.uniform(0, 3 if moment == "return" else 1), 2)


def _draw_intervention(random: Random, scenario: Scenario) -> Event:
    what = random.choice((*SIGNALS, "SIGKILL", "pause", "pause", "second start", "second start"))
    if what == "pause" and scenario.is_planned and random.random() < 0.3:
        return Event(what, "plan")
    return Event(what, *_draw_moment(random, scenario))


def _draw_change(random: Random, scenario: Scenario, what: str) -> Event:
    if what == "worker leaves":
        return Event(what, "work", len(scenario.servers) + 1)
    if what == "first node leaves":
        return Event(what, "work", random.randint(1, len(scenario.nodes) - 1))
    kinds = ("Deployment", "StatefulSet", "DaemonSet") if what == "rollout" else ("Deployment", "StatefulSet")
    apps = [app.name for app in scenario.apps if app.kind in kinds and not app.suffers_from_a_move]
    details = {"rollout": apps, "scaling": apps, "job": [""], "node joins": ["Ready", "slow", "never Ready"]}
    return Event(what, *_draw_moment(random, scenario), detail=random.choice(details[what]))
