"""Where a step is taken: on this machine or its hosts, and once or for each item of its list."""

import re
from collections import Counter
from collections.abc import Iterable

from director.plan.model import HOST_NAME, Step
from director.plan.template import fill, sole_variable, variables_in
from director.run.active import Unset, branch_holds, missing
from director.run.context import Site, Stop
from director.run.values import is_text
from director.shell.state import Entry
from director.state.keys import machine_of, site_key

EMPTY_LIST = "its list is empty"
MAX_ITEMS = 10_000
_LONGEST_ITEM = 200


def hosts_of(home: Site, step: Step) -> list[str]:
    """The keys of all of a step's sites, whatever the command leaves out. This machine's is empty."""
    if not (step.hosts or step.each) or not applies(home, step):
        return [""]
    # A call is made here, and it is the used plan's steps that go to the hosts.
    machines = [""] if step.call else machines_of(home, step)
    if not step.each:
        return machines
    return [site_key(machine, item) for machine in machines for item in _items_of(home.on(machine), step)]


def applies(home: Site, step: Step) -> bool:
    """False if its `(when …)` fails wherever it might run. Its list and its hosts are then not needed."""
    if not step.branch or step.roll:
        return True
    run = home.run

    def is_shared(name: str) -> bool:
        setters = [setter for setter, _ in run.flow.setters.get(name, ())]
        own = name in run.plan.host_columns or (step.each and name == step.each.name)
        return not (own or any(it.hosts or it.each or it.id == step.id for it in setters))

    return branch_holds(home, step, tuple(it for it in step.branch if is_shared(it.name)))


def machines_of(home: Site, step: Step) -> list[str]:
    if not step.hosts:
        return [""]
    run, template = home.run, step.hosts.names
    _require_list(home, step, template, "hosts")
    hosts = list(dict.fromkeys(host for word in template.split() for host in _words(home, word)))
    if not hosts:
        fix = "Name at least one. A Hosts table's Environment column picks its rows by --env."
        raise run.failure(step, step.line, f"its list of hosts, {template}, is empty", fix)
    for host in hosts:
        if not re.fullmatch(HOST_NAME, host):
            why = f"{host!r} can't be a host's name{': it begins with `-`' if host[0] == '-' else ''}"
            raise run.failure(step, step.line, why, "List the names that ssh takes, with spaces between.")
    return hosts


def hosts_left_out(site: Site) -> list[str]:
    """By `--limit`. A used plan's own hosts are among them once the run has got there."""
    limit, hosts = site.run.options.limit, dict[str, None]()
    for step in site.run.plan.steps if limit else ():
        try:
            hosts |= dict.fromkeys(machines_of(site, step))
        except Stop:
            continue
    return [host for host in hosts | site.run.progress.limited if host and host not in limit]


def within_limit(home: Site, keys: Iterable[str]) -> list[Site]:
    """A host whose failure was tolerated has left the run too."""
    limit, progress, sites = home.run.options.limit, home.run.progress, []
    for key in keys:
        machine = machine_of(key)
        if machine and limit and machine not in limit:
            progress.limited[machine] = None
        elif machine not in progress.failed:
            sites.append(home.on(key))
    return sites


def _require_list(site: Site, step: Step, template: str, what: str) -> None:
    for name, setter in missing(site, variables_in(template)).items():
        fix = f"Record it in step {setter.id}, or set it in step 0."
        why = f"its {what} are in ${name}, which no block has set in this run"
        stop = site.run.failure(step, step.line, why, fix)
        raise Unset(stop.outcome, stop.summary, stop.problem)


def _words(site: Site, template: str) -> list[str]:
    """An array's elements, or a text's words. One that was recorded or passed on is in bash's own form."""
    text = fill(template, site.shell.values)
    is_array = sole_variable(template) and re.fullmatch(r"(?s)\((?:\[\d+\]=.*)?\)", text)
    return Entry("a", text).elements if is_array else text.split()


def _items_of(site: Site, step: Step) -> list[str]:
    assert step.each
    run, values, items = site.run, site.shell.values, list[str]()
    _require_list(site, step, step.each.items, "items")
    for word in step.each.items.split():
        items += _words(site, word)
    if len(items) > MAX_ITEMS:
        why = f"its list is over the limit of {MAX_ITEMS:,} items"
        raise run.failure(step, step.line, why, "Loop over them in one block.")
    names = [name for name in variables_in(step.each.items) if values.get(name)]
    texts = [*items, *(values[name] for name in names)]
    if run.inputs.private.intersection(names) or any(run.masker.mask(text) != text for text in texts):
        why = "its list holds a secret, and items are written in the plan"
        raise run.failure(step, step.line, why, "List names, and look each secret up in the step.")
    for item, count in Counter(items).items():
        if count > 1:
            raise run.failure(step, step.line, f"its list has {item!r} twice", "Remove one.")
        if not (0 < len(item) <= _LONGEST_ITEM and item.isprintable() and is_text(item)) or {*"[]"} & {*item}:
            fix = f"An item is one line of at most {_LONGEST_ITEM} characters, with no square bracket."
            raise run.failure(step, step.line, f"{item[:40]!r} can't be an item's name", fix)
    return items
