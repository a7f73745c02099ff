"""A step that uses a plan. Each call is a run within the run: its own plan, inputs and shell, and one record."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from director.plan import ids
from director.plan.calls import CALLERS_HOSTS, for_item
from director.plan.model import Plan, Step
from director.plan.template import fill, variables_in
from director.run import selection
from director.run.active import ActiveStep, branch_holds, require_set
from director.run.context import Inputs, Site, Stop
from director.run.questions import invalid
from director.run.shells import close_shell, open_shell
from director.run.sites import applies, hosts_of, machines_of, within_limit
from director.run.values import record_values
from director.state import events as ev
from director.state.model import BLANK, Outcome, item_of, site_key, split_key

NOT_NOW = "its condition doesn't hold"
EMPTY_LIST = "its list is empty"


def take_call(home: Site, step: Step, work: Callable[[Site], object], *, hands_on: bool = True) -> list[str]:
    """Do the work in each call that the command takes, and sum up their rows. Returns the rows' names."""
    home.start(step)
    listed, entered, complete = list[str](), set[str](), set[str]()
    try:
        listed = wanted_items(home, step)
        if not listed and home.run.verb.applies:
            is_empty = step.each and not hosts_of(home, step)
            home.emit(ev.StepSkipped(step.id, EMPTY_LIST if is_empty else NOT_NOW))
        for item in (item for item in listed if selection.is_chosen(home.run.options, step, item)):
            entered.add(item)
            with opened(enter(home, step, item)) as site:
                work(site)
                if hands_on:
                    _hand_on(site, home, step, item)
            complete.add(item)
    finally:
        rows = _sum_up(home, step, listed, entered, complete)
    return rows


def wanted_items(home: Site, step: Step) -> list[str]:
    """Those for which the step's condition holds. A call with no list has the one nameless item."""
    if not applies(home, step):
        return []
    sites = (home.on(key) for key in hosts_of(home, step))
    return [site.item for site in sites if branch_holds(site.at(step), step, step.branch)]


def items_on_record(home: Site, step: Step) -> dict[str, list[ev.Held]]:
    raise NotImplementedError
