"""A step's `Ask:` questions: getting each answer, and recording it."""

from director.plan.model import Ask
from director.run.active import ActiveStep, with_values
from director.run.ports import ANSWER, AT_TERMINAL
from director.run.values import record_values
from director.state import events as ev


def take_answers(active: ActiveStep, *, anew: bool) -> str | None:
    """Returns how the last was given, or stops the run as waiting. A recorded one stands, unless `anew`."""
    site, how = active.site, None
    recorded = {} if anew else site.recorded()
    for ask in active.asks:
        if site.run.inputs.overrides.get(ask.name):
            how = "--set"
        elif ask.name in recorded:
            how = "its answer"
        else:
            site.shell.assign({ask.name: _ask(active, ask)})
            how = AT_TERMINAL
        record_values(active)
    if active.asks:
        site.ran.add(site.run.flow.stand_ins[active.step.id])
    return how


def _ask(active: ActiveStep, ask: Ask) -> str:
    site, run, step = active.site, active.site.run, active.step
    question, secret = with_values(site, ask.question), run.flow.is_secret(ask.name)
    place = f" for {site.host}" if site.host else ""
    answer = "" if run.attended else None
    while answer == "":
        run.store.save()
        typed = run.ports.console.ask(f"{ask.name}{place}: ", lead=question, hidden=secret)
        answer = typed and typed.strip()
    if answer:
        run.vault.hide(answer if secret else "")
        return answer
    site.emit(ev.Instruction(step.id, question))
    site.emit(ev.Awaited(step.id, ANSWER, "", question, ask.name))
    fix = f"Run {run.command('--set', f'{ask.name}=VALUE')}, or run it in a terminal."
    if site.host or "[" in step.id:
        fix += " Only there is each host or item asked for its own."
    raise run.wait(step, ask.line, "an answer", "Run it in a terminal." if secret else fix)
