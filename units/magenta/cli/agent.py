"""`magenta agent`: what the plans do to bring an agent up and take it down."""

import secrets
import sys
from typing import TYPE_CHECKING

import click

from director.common.errors import DirectorError
from director.host.secrets import set_secret
from units.magenta.agent import Agent, open_agent
from units.magenta.cli.terminal import CANNOT_TELL, printable, read_secret
from units.magenta.errors import BadInput, ConfigError, MagentaError
from units.magenta.mind import MindError
from units.magenta.mind.opening import letta_url
from units.magenta.provision.sync import sync as reconcile

if TYPE_CHECKING:
    from units.magenta.provision.letta import LettaAccount

# Letta Cloud chooses a current model for it. A server of one's own may not list it.
DEFAULT_MODEL = "letta/auto"


@click.group()
def agent() -> None:
    """Check, create, update, prove or delete the agent's mind.

    \b
    Example:
      magenta agent check
    """


@agent.command()
@click.option(
    "--model", default="", help="On Letta: a handle that its list must have, unless the agent is borrowed."
)
def check(model: str) -> None:
    """Check Letta's endpoint and key, or that the Ollama model can call tools. Takes no turn.

    \b
    Example:
      magenta agent check
    """
    with open_agent() as this:
        if this.config.mind == "ollama":
            from units.magenta.provision.checks import check_model

            click.echo(check_model(this))
        else:
            (account := _account(this)).check()
            if model := "" if this.config.letta.agent_id else model:
                account.check_model(model)
            click.echo(
                f"Letta at {letta_url(this.config)} lets this agent in{f', and has {model}' if model else ''}"
            )


@agent.command()
@click.option(
    "--check", is_flag=True, help="Change nothing; exit 1 if a key is needed, 126 if Letta is down."
)
def login(check: bool) -> None:
    """Try a Letta API key, and put it in the secret store if Letta accepts it.

    It comes from LETTA_API_KEY, else a hidden prompt, else standard input.

    \b
    Example:
      magenta agent login
    """
    from units.magenta.mind.letta.connection import KeyRefused, connect, translated

    with open_agent() as this:
        config, url = this.config, letta_url(this.config)
        if check:
            try:
                _account(this).check()
            except (KeyRefused, ConfigError):
                click.echo(f"Letta at {url} needs a key, and none that it accepts is stored")
                sys.exit(1)
            except DirectorError as error:
                raise MagentaError(str(error), CANNOT_TELL) from None
            click.echo("no new key is needed")
            return
        key = read_secret("LETTA_API_KEY", f"API key for {url}")
        try:
            with connect(url, key, config.letta.timeout) as client, translated():
                client.agents.list(limit=1)
        except KeyRefused:
            raise MagentaError(
                f"Letta at {url} refused that API key, so it was not stored. Copy it again."
            ) from None
        where = set_secret(config.secret_name("letta.api_key"), key, config.keychain_account)
    click.echo(f"Letta accepts the key; it is stored in {where}")


@agent.command("id")
def id_() -> None:
    """Print the Letta agent's id. Exit 1 if there is none yet, and 126 if that can't be told.

    \b
    Example:
      magenta agent id
    """
    with open_agent() as this:
        try:
            agent_id = _account(this).current()
        except MindError as error:
            raise MagentaError(str(error), CANNOT_TELL) from None
    if not agent_id:
        click.echo("there is no agent yet", err=True)
        sys.exit(1)
    click.echo(agent_id)


@agent.command()
@click.option(
    "--model", default=DEFAULT_MODEL, show_default=True, help="A model's handle in Letta: PROVIDER/NAME."
)
@click.option("--embedding", default="", help="An embedding model's handle, for search by meaning.")
def create(model: str, embedding: str) -> None:
    """Create the Letta agent, with its prompt and blocks, unless there is one already.

    \b
    Example:
      magenta agent create --model letta/auto
    """
    with open_agent() as this, this.turn_lock.held():
        account = _account(this)
        found = account.current()
        click.echo(f"{found} is there already" if found else f"created {account.create(model, embedding)}")


@agent.command()
@click.option("--model", default="", help="The model that an agent created here should use.")
@click.option("--check", is_flag=True, help="Change nothing; exit 1 if something would change.")
def sync(model: str, check: bool) -> None:
    """Reconcile the system prompt, sandbox tools and tool rules.

    The prompt is system_prompt.md in the agent's home, else the built-in one. A borrowed agent keeps its
    own unless that file exists.

    \b
    Example:
      magenta agent sync
    """
    with open_agent() as this:
        changed = False
        for change in reconcile(this, model, dry_run=check):
            click.echo(f"{'to do' if check else 'done'}: {change}")
            changed = True
    if check and changed:
        sys.exit(1)
    click.echo("the prompt and tools are up to date")


@agent.command()
@click.option("--no-tool", is_flag=True, help="Ask only for an answer.")
@click.option("--mention", is_flag=True, help="Have it answer a made-up mention instead. Nothing is sent.")
def prove(no_tool: bool, mention: bool) -> None:
    """Take one real turn, in which the model must call a tool. On Letta Cloud it is billed.

    \b
    Example:
      magenta agent prove
    """
    if mention:
        from units.magenta.provision.checks import answer_a_mention

        with open_agent() as this:
            click.echo(printable(f"the model answered a mention: {answer_a_mention(this)!r}"))
        return
    word = secrets.token_hex(3)
    task = (
        "Say hello in one sentence."
        if no_tool
        else f'Call the ping tool with the message "{word}", then stop.'
    )
    with open_agent() as this:
        session = this.turns.run(
            "operator", f"This is a check by your operator. {task}", only=[] if no_tool else ["ping"]
        )
        said = this.masker.mask(" ".join(session.reply.split()))[:200]
    if session.failure:
        raise MagentaError(f"the turn failed: {session.failure}. Try again, or choose a stronger model.")
    if no_tool:
        click.echo(f"the model answered: {said!r}")
        return
    results = (
        [call.result for call in session.turn.calls if call.name == "ping" and call.ok]
        if session.turn
        else []
    )
    if not any(word in result for result in results):
        raise MagentaError(
            f"the model didn't call ping as asked; it said {said!r}. Try again, or choose a stronger model."
        )
    click.echo(f"the model called ping, and got pong: {word}")


@agent.command()
@click.option("--check", is_flag=True, help="Change nothing; exit 1 if an agent created here still exists.")
@click.option("--yes", is_flag=True, help="Don't ask.")
def delete(check: bool, yes: bool) -> None:
    """Export, then delete, the Letta agent that this home created. A borrowed one is never deleted.

    \b
    Example:
      magenta agent delete
    """
    with open_agent() as this, this.turn_lock.held():
        account = _account(this)
        if not check:
            if not yes and (created := account.created()):
                click.confirm(f"Export and delete {created}?", abort=True)
            for done in account.delete_created():
                click.echo(done)
        if left := account.created():
            raise MagentaError(f"{left} still exists; `magenta agent delete` exports and deletes it")
    click.echo(f"no agent that this home created is left at {letta_url(this.config)}")


def _account(this: Agent) -> "LettaAccount":
    from units.magenta.provision.letta import LettaAccount

    if this.config.mind != "letta":
        raise BadInput("this agent's mind is Ollama, which has no account; for Letta, set MAGENTA_MIND=letta")
    return LettaAccount(this)
