"""`director update`: the Update section, then the plan's checks."""

from director.run.context import End, Site, Verb
from director.run.hosts import take_step
from director.run.sites import hosts_left_out
from director.run.verbs import dry_run
from director.run.verbs.preparation import prepare
from director.run.verbs.verify import is_checked, recheck_step
from director.state import events as ev
from director.state.model import Outcome, Status


def _update(site: Site) -> End:
    run, section, state = site.run, site.run.plan.update, site.run.state
    assert section
    # Passing checks don't finish an apply that stopped part of the way.
    was_whole = state.whole or state.foreign or state.updating
    prepare(site, [section])
    if left_out := hosts_left_out(site):
        site.emit(ev.LeftOut([], left_out))
    if run.options.dry_run:
        dry_run.take(site, section)
        return dry_run.end(site)
    take_step(site, section)
    for step in filter(is_checked, () if run.plan.runbook else run.plan.steps):
        recheck_step(site, step)
    verified = run.table.has_pass and not left_out
    checked = (
        "updated, and every check passed" if run.table.has_pass else "updated; there was nothing to check"
    )
    summary = f"{checked}; not checked: {', '.join(left_out)}" if left_out else checked
    return End(Outcome.DONE, summary, Status.LIVE if was_whole else run.started.status, verified)


UPDATE = Verb("update", _update, Status.APPLYING)
