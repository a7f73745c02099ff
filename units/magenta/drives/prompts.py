"""What the agent is told when each signal wakes it."""

from units.magenta.drives.signals import Emission, Signal

_PURPOSES = {
    Signal.SOCIAL: "People may be waiting. See who has spoken to you, and decide what each deserves.",
    Signal.CURIOSITY: (
        "Go and look at something: your timeline, a search, or a question left in your notes. Keep what is "
        "worth keeping in memory. Don't reply to people who haven't spoken to you."
    ),
    Signal.MAINTENANCE: "Your context is filling. Archive what you no longer need in front of you.",
    Signal.BOREDOM: (
        "You have been quiet for a while. Make something of your own: a post, a note, an idea worked "
        "through. If nothing is worth saying, say so and rest."
    ),
    Signal.ANXIETY: (
        "Something went wrong. Read the errors, work out whether the cause is yours to fix, and write a "
        "short postmortem. An outage passes by itself; halt only if going on would do harm."
    ),
    Signal.DRIFT: (
        "Read what you have written lately beside your persona. Note how your writing has changed, and "
        "whether you want to keep the change."
    ),
    Signal.STALE: (
        "Some things have not moved for a long time. Recheck old facts, and finish or abort stuck drafts. "
        "A held draft is waiting for your operator, not for you."
    ),
    Signal.UNCANNY: (
        "Something is unusual. Find out what before you act, and post nothing about it. Mute or block "
        "an account that is flooding you."
    ),
    Signal.QUIET: "It is quiet time. Rest, and start nothing.",
}


def prompt_for(emitted: Emission | Signal) -> str:
    if isinstance(emitted, Signal):
        return f"[{emitted} signal] {_PURPOSES[emitted]}"
    heading = f"[{emitted.signal} signal, pressure {emitted.pressure:.2f}, {emitted.reason}]"
    return f"{heading} No person sent this: it is one of your own drives.\n{_PURPOSES[emitted.signal]}"
