"""What the plan asks about the runner, answered from its record. Each returns what it saw, or raises."""

import time
from datetime import UTC, datetime

from director.common.errors import DirectorError
from director.host.environments import env_flag
from units.agent.record import Outcome, Record, Runner
from units.slack.presence import is_listening

# Three beats missed. Only a connected runner is held to it: one that is starting may be in a slow call.
SILENT_SECONDS = 15
_IN_PLACE_OF_AN_ANSWER = {
    Outcome.NOTED: "got a note in place of the model's answer",
    Outcome.UNDELIVERED: "got no reply that Slack confirmed",
}


class Pending(DirectorError):
    """Not so yet, and worth waiting for."""


def live_runner(record: Record, account: str) -> Runner:
    runner = record.runner()
    if not runner or not is_listening(account):
        raise DirectorError(f"The runner is not running. {_repair()} {_see_log()}")
    if runner.connected and (silence := time.time() - runner.beat) > SILENT_SECONDS:
        raise Pending(
            f"The runner (pid {runner.pid}) has given no sign of life for {silence:.0f} s. {_repair()}"
        )
    return runner


def connection(record: Record, account: str, pid: int | None, installation: str | None) -> str:
    """`pid` is the process that should be the runner, and `installation` what it should be running with."""
    last = record.runner()
    if pid and (not last or last.pid != pid) and _alive(pid):
        raise Pending(f"The runner (pid {pid}) is still starting. {_see_log()}")
    runner = live_runner(record, account)
    if pid and runner.pid != pid:
        raise DirectorError(f"The runner is pid {runner.pid}, not {pid}. Stop it, if you started it by hand.")
    if not runner.connected:
        raise Pending(f"The runner (pid {runner.pid}) is {runner.detail}. {_see_log()}")
    if installation not in (None, runner.installation):
        raise DirectorError(
            f"The runner has other inputs, another persona or other tokens than are set here. {_repair()} "
            "Under launchd and systemd it reads tokens only from the secret store."
        )
    return f"the runner (pid {runner.pid}) is connected to Slack"


def _see_log() -> str:
    return f"See `director service logs slack-agent{env_flag()}`."


def _repair() -> str:
    return f"`director apply plans/agent.local.md{env_flag()}` restarts it."


def _alive(pid: int) -> bool:
    import psutil

    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def round_trip(record: Record, account: str) -> str:
    entries = record.taken_by(live_runner(record, account).installation)
    if answered := [entry for entry in entries if entry.outcome is Outcome.ANSWERED]:
        message, when = answered[-1].message, datetime.fromtimestamp(answered[-1].received, UTC)
        reply = record.posts(message.channel, message.ts)[0]
        return (
            f"Slack accepted the reply {reply} to message {message.ts} from {message.user} "
            f"in {message.channel}, received {when:%Y-%m-%d %H:%M} UTC"
        )
    if not entries:
        raise DirectorError(
            "No message has reached this runner yet. Send the bot one in Slack. If you have, check TRIGGERS, "
            "that both tokens are from the same app, and that no other copy of the agent is running."
        )
    if any(entry.outcome not in _IN_PLACE_OF_AN_ANSWER for entry in entries):
        raise Pending("A message has come, and the model is still answering it.")
    raise DirectorError(
        f"The last message {_IN_PLACE_OF_AN_ANSWER[entries[-1].outcome]}. {_see_log()} Then send another."
    )
