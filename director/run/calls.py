"""A step that uses a plan. A call has its own inputs and shell, and shares its caller's record."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from director.common.secret_shapes import holds_secret
from director.plan import ids
from director.plan.calls import CALLERS_HOSTS, for_item
from director.plan.flow import Flow
from director.plan.model import Step
from director.plan.template import fill, variables_in
from director.run import selection
from director.run.active import ActiveStep, branch_holds, require_set
from director.run.context import Inputs, Run, Site, Stop
from director.run.decide import NOT_NOW
from director.run.held import unreached
from director.run.questions import invalid
from director.run.shells import close_shell, open_shell
from director.run.sites import EMPTY_LIST, applies, hosts_of, machines_of, within_limit
from director.run.table import row_names
from director.run.values import record_values
from director.state import events as ev
from director.state.keys import At, site_key
from director.state.model import Outcome, StepRecord

# One call: the caller's home, its step, and the item.
Use = tuple[Site, Step, str]


def take_call(home: Site, step: Step, work: Callable[[Site, Site], object]) -> list[str]:
    """Do the work in each call that the command takes, and sum up their rows. Returns the rows' names.

    The work is given the call's site, and the caller's for that item.
    """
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
                try:
                    work(site, home.on(site_key("", item)))
                except BaseException:
                    if home.run.state.final_due and home.run.verb.applies:
                        _hand_on_recorded(site, home, step, item)
                    raise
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


def items_on_record(home: Site, step: Step) -> dict[str, list[tuple[At, StepRecord]]]:
    """The records of the step's calls, by item, whether or not it is still on the list."""
    run, found = home.run, dict[str, list[tuple[At, StepRecord]]]()
    depth = len(ids.items_in(step.id))
    for at, record in run.store.fold.records_within(run.call):
        if ids.is_within(f"{step.id}[" if step.each else f"{step.id}.", at.step):
            found.setdefault(ids.items_in(at.step)[depth] if step.each else "", []).append((at, record))
    return found


def enter(home: Site, step: Step, item: str, *, variables_only: bool = False) -> Site:
    """The site of one call, before its step 0. With `variables_only`, that runs no check."""
    assert step.call and step.call.plan
    run, used = home.run, for_item(step.call.plan, item)
    verb = replace(run.verb, applies=False, removes=True) if variables_only else run.verb
    prefix, machines = selection.prefix_of(step, item), _machines(home, step, lenient=verb.removes)
    inputs, by_host = inputs_of(home, step, item, machines, lenient=verb.removes)
    own = {host: {**used.host_values.get(host, {}), **values} for host, values in by_host.items()}
    approvers = run.plan.approvers
    if approvers and used.approvers and used.approvers.approvals > approvers.approvals:
        approvers = approvers._replace(approvals=used.approvers.approvals)
    used = replace(
        used,
        portable=used.portable or run.plan.portable,
        approvers=approvers,
        runbook=run.plan.runbook,
        host_values={**used.host_values, **own},
        host_columns=used.host_columns.union(*by_host.values()),
    )
    deployment = run.deployment.using(used)
    # An input may have come from the environment, and the used plan is not to see it there.
    environment = {name: value for name, value in run.environment.items() if name not in run.flow.given}
    environment["DIRECTOR_USED_PLAN"] = str(used.source.path)
    if step.hosts:
        environment[CALLERS_HOSTS] = " ".join(machines)
    inner = replace(
        run,
        call=prefix,
        deployment=deployment,
        plan=used,
        flow=deployment.flow,
        verb=verb,
        options=selection.for_call(run.options, step, item, used),
        inputs=inputs,
        table=run.table.within(used, item),
        environment=environment,
    )
    return Site(inner, open_shell(inner))


@contextmanager
def opened(site: Site) -> Iterator[Site]:
    """A call's shell is closed after each use, since a list may have thousands."""
    run = site.run
    try:
        yield site
    except Stop as stop:
        # What would have been refused before a plan acted has now come after its caller has.
        if run.state.acted_run == run.started.run:
            stop.status = None
            stop.outcome = Outcome.FAILED if stop.outcome is Outcome.REFUSED else stop.outcome
        raise
    finally:
        if run.call:
            close_shell(run, site.shell)


def inputs_of(
    home: Site, step: Step, item: str, machines: Sequence[str], *, lenient: bool = False
) -> tuple[Inputs, dict[str, dict[str, str]]]:
    """A call's inputs, and those that a host has of its own. To remove a call, the stored ones will do."""
    assert step.call and step.call.plan
    run, inputs, by_host = home.run, Inputs(), dict[str, dict[str, str]]()
    here = home.on(site_key("", item)).at(step)
    sites = [home.on(site_key(machine, item)).at(step) for machine in machines]
    questions = {question.name: question for question in step.call.plan.inputs}
    inputs.values = {name: it.default for name, it in questions.items() if it.default is not None}
    asked = step.call.asked - run.flow.step_zero
    inputs.overrides = {name: value for name, value in run.inputs.overrides.items() if name in asked}
    stored = _stored_inputs(home, selection.prefix_of(step, item), step.call.given) if lenient else {}
    for name, template in step.call.given.items():
        question, value = questions.get(name), fill(template, here.shell.values)
        values = {site.machine: fill(template, site.shell.values) for site in sites}
        for site in () if lenient else sites:
            require_set(site, step, variables_in(template), step.call.line)
        if not lenient and {*values.values()} - {value}:
            _require_per_host(run, step, name)
        if question and question.secret:
            run.masker.add(inputs.secrets.setdefault(name, value))
            continue
        inputs.values[name] = stored.get(name, value)
        if _is_private(here, name, template, inputs.values[name]):
            inputs.private.add(name)
            run.vault.hide(inputs.values[name])
        for machine, own in values.items():
            if own != value:
                by_host.setdefault(machine, {})[name] = own
            for problem in invalid(run.deployment, question, own) if question and not lenient else ():
                why = f"{selection.prefix_of(step, item)[:-1]} can't use {step.call.file}: {problem.message}"
                raise run.refusal(
                    step.call.line,
                    why,
                    f"It takes {question.allowed}." if question and question.closed else problem.fix,
                )
    return inputs, by_host


def forget_call(home: Site, step: Step, item: str) -> None:
    """The call has been removed as a whole, so its next apply starts from nothing."""
    home.on(site_key("", item)).emit(ev.RecordsCleared(step.id, selection.prefix_of(step, item)))


def _require_per_host(run: Run, step: Step, name: str) -> None:
    """A call's step 0 runs once, here, and its secrets are the same everywhere."""
    assert step.call and step.call.plan
    flow, file = Flow(step.call.plan), step.call.file
    if any(it.secret and it.name == name for it in step.call.plan.inputs):
        why = f"{file}'s secret {name} can't be each host's own"
        raise run.refusal(step.call.line, why, "Give all the hosts one, or look it up in the used plan.")
    for other in sorted(filter(str.isidentifier, flow.step_zero - {name})):
        if name in flow.through_step_zero([other]):
            why = f"step 0 of {file} runs once, so its ${other} can't follow each host's own ${name}"
            raise run.refusal(step.call.line, why, f"There, set {other} in the step that uses it.")


def _machines(home: Site, step: Step, *, lenient: bool) -> list[str]:
    try:
        return machines_of(home, step)
    except Stop:
        if not lenient:
            raise
        return [""]


def _stored_inputs(home: Site, prefix: str, names: Iterable[str]) -> dict[str, str]:
    """After a rollback, only its things' scopes may still have them."""
    state, texts = home.run.state, dict[str, str]()
    for _, record in home.run.store.fold.records_within(prefix):
        for thing in (it for it in record.things if it.scope in state.scopes):
            texts = {**state.scopes[thing.scope].inputs, **texts}
    found = {name: state.resolved_inputs.get(prefix + name.lower(), texts.get(name)) for name in names}
    values = {name: home.scopes.read(text) for name, text in found.items() if text is not None}
    return {name: value for name, value in values.items() if value is not None}


def _is_private(site: Site, name: str, template: str, value: str) -> bool:
    """Inputs are written in the plan, so one that may be a secret goes to the secret store."""
    sources = {it: site.shell.values.get(it, "") for it in variables_in(template)}
    if not (value and sources):
        return False
    if site.run.masker.mask_declared(value) != value:
        # A recorded secret is in that store already. Any other must go to a `secret` input.
        return all(
            it in site.run.flow.recorded_by
            for it, text in sources.items()
            if site.run.masker.mask_declared(text) != text
        )
    doubtful = any(site.scopes.might_be_secret(*source) for source in sources.items())
    return doubtful or holds_secret(name, value) or site.run.masker.mask(value) != value


def _hand_on(inner: Site, home: Site, step: Step, item: str) -> None:
    """Give the caller what `for` names: here, and on each host that has a value of its own."""
    assert step.call
    machines = machines_of(home, step) if step.call.results and step.hosts else []
    for source in (inner, *within_limit(inner, machines)) if step.call.results else ():
        target = home.on(site_key(source.machine, item))
        values = {name: source.shell.values.get(name) for name in step.call.results}
        target.shell.assign(
            {
                name: value
                for name, value in values.items()
                if value is not None and (source is inner or value != inner.shell.values.get(name))
            }
        )
        if None not in values.values():
            target.ran.add(home.run.flow.stand_ins[step.id])
        # An empty value is not recorded, and the one before it must not come back in a later run.
        empty = (it for record in step.records for it in record.values if values.get(it.variable or "") == "")
        if stale := [key for it in empty if (key := target.key(it.name)) in home.run.state.realized]:
            target.emit(ev.ValuesDropped(stale))
        record_values(ActiveStep(target, step))


def _hand_on_recorded(inner: Site, home: Site, step: Step, item: str) -> None:
    """The call has stopped part of the way, and the Finally may need what it has recorded so far."""
    assert step.call
    run, caller = inner.run, home.on(site_key("", item))
    if caller.record(step).passed == run.state.open_pass:
        stale = unreached(inner)
        values = inner.recorded({key: it for key, it in run.state.realized.items() if key not in stale})
        caller.shell.assign({name: values[name] for name in step.call.results if name in values})
        record_values(ActiveStep(caller, step))


def _sum_up(
    home: Site, step: Step, listed: Sequence[str], entered: Collection[str], complete: Collection[str]
) -> list[str]:
    assert step.call and step.call.plan
    table, names = home.run.table, row_names([step.call.plan, *step.call.plan.used])
    for name in names:
        if step.each or not listed:
            table.sum_up_calls(step.id, name, listed, entered, complete)
    return names
