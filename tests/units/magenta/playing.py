"""Having the scripted model call tools in a real turn, on whichever mind the rig is."""

from tests.rigs.scripted_ollama import calls


def call(name, /, **arguments):
    return name, arguments


def play(agent, rig, *wanted, then=("Done.",), ask=None):
    """One operator's turn that makes these calls in order. Returns their results, which must be successes."""
    # One a step: Letta drops all but the first call of a step.
    rig.script(*map(calls, wanted), *then)
    names = [name for name, _ in wanted]
    session = agent.turns.run("operator", "Go on.", only=names, ask=ask)
    assert not session.failure, session.failure
    assert [made.name for made in session.calls if made.ok] == names, session.calls
    return [made.result for made in session.calls]
