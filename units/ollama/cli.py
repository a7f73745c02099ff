"""`director-ollama`: the commands that plans/inference.ollama.md is made of."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from units.commandline import run_unit
from units.ollama import choice, machine, sources
from units.ollama.address import DEFAULT_HOST, parse_host
from units.ollama.derived import Derived, is_ours, lookup, short_digest
from units.ollama.errors import OllamaError, Unreachable, Unsupported
from units.ollama.progress import size_in_words

if TYPE_CHECKING:
    from units.ollama.client import Ollama

# A large model can take minutes to load from a cold disk.
LOAD_TIMEOUT = 840.0
# To a plan, exit 1 means that the tag is gone, which a daemon that is down doesn't show.
NO_ANSWER = 3

_source = click.argument("source", type=click.Choice(["ollama", "huggingface", "path"]))


def _say(line: str) -> None:
    """For people. Standard output is kept for the values that a plan captures."""
    click.echo(line, err=True)


def _host() -> str:
    return str(click.get_current_context().find_root().params["host"])


def _connect() -> Ollama:
    from units.ollama.client import Ollama

    return click.get_current_context().with_resource(Ollama(_host(), timeout=LOAD_TIMEOUT))


def _derived_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in (
        click.option("--num-thread", default="auto", help="CPU threads, or auto."),
        click.option("--num-ctx", required=True, help="Context, in tokens."),
        click.option("--from", "base", required=True, help="The base model's tag."),
        click.argument("name"),
    ):
        command = option(command)
    return command


@click.group(epilog="Example: director-ollama check qwen3.6-coder-64k")
@click.option("--host", envvar="OLLAMA_HOST", default=DEFAULT_HOST, show_envvar=True, show_default=True)
def cli(host: str) -> None:
    """Provision and check a model on Ollama."""


@cli.command(epilog="Example: OLLAMA_PROGRAM=$(director-ollama program)")
@click.option("--last-seen", default="", help="Where it was found before.")
def program(last_seen: str) -> None:
    """Print the path of the ollama program, or say how to install it.

    It isn't needed where a daemon answers already, in a container or on another machine.
    """
    if path := machine.find_program(last_seen) or machine.find_program(machine.service_program("ollama")):
        _say(f"ollama is at {path}")
        click.echo(path)
        return
    try:
        _say(f"no ollama program is needed: Ollama {_connect().version()} answers already")
    except Unreachable:
        raise OllamaError(
            f"Ollama is not installed. {machine.install_advice()}\n"
            f"Ollama does not answer at {parse_host(_host()).url} either. To use one that runs elsewhere, "
            "add --set OLLAMA_HOST=HOST:PORT."
        ) from None


@cli.group(epilog="Example: director-ollama choose model auto")
def choose() -> None:
    """Print a value as it was given or, for `auto`, the one that fits."""


@choose.command("model", epilog="Example: director-ollama choose model auto")
@click.argument("given")
@click.option("--source", default="ollama", show_default=True)
def choose_model(given: str, source: str) -> None:
    """The largest suggested model that fits this machine's memory."""
    memory = machine.total_memory()
    model = choice.base_model(given, source, memory)
    if model != given:
        _say(
            f"{model} fits this machine's {memory / 2**30:.0f} GB of memory; --set BASE_MODEL chooses another"
        )
    click.echo(model)


@choose.command("context", epilog="Example: director-ollama choose context auto --for qwen3:8b")
@click.argument("given")
@click.option("--for", "model", required=True, metavar="MODEL")
def choose_context(given: str, model: str) -> None:
    """The context that suits a model."""
    click.echo(choice.context(given, model))


@choose.command("tag", epilog="Example: director-ollama choose tag auto --for qwen3:8b --num-ctx 16384")
@click.argument("given")
@click.option("--for", "model", required=True, metavar="MODEL")
@click.option("--num-ctx", required=True)
def choose_tag(given: str, model: str, num_ctx: str) -> None:
    """A name for the derived tag, from the model's and the context."""
    click.echo(choice.tag_name(given, model, num_ctx))


@cli.command(epilog="Example: director-ollama ping --wait 60")
@click.option("--wait", default=0, metavar="SECONDS", help="Wait for a daemon that is starting.")
def ping(wait: int) -> None:
    """Check that the daemon answers."""
    ollama = _connect()
    click.echo(f"Ollama {ollama.wait_until_up(wait)} answers at {ollama.address.url}")


@cli.command(epilog="Example: OLLAMA_HOST=$(director-ollama listen-address) ollama serve")
@click.option("--port", is_flag=True, help="Print only the port.")
def listen_address(port: bool) -> None:
    """Print the HOST:PORT for a daemon started here, which is always on loopback."""
    address = parse_host(_host())
    if not address.is_loopback or address.scheme != "http" or address.path:
        raise OllamaError(
            f"Ollama does not answer at {address.url}, and a daemon is started only on a plain loopback "
            f"address. Start it there yourself, or use --set OLLAMA_HOST={DEFAULT_HOST}."
        )
    if not port and (warning := machine.app_warning(address)):
        _say(warning)
    click.echo(address.port if port else address.authority)


@cli.command(epilog="Example: director-ollama base-tag huggingface HuggingFaceTB/SmolLM2-135M-Instruct")
@_source
@click.argument("model")
def base_tag(source: str, model: str) -> None:
    """Print the name that a base model has in Ollama."""
    click.echo(sources.base_tag(source, model))


@cli.command(epilog="Example: director-ollama has qwen3.6")
@click.argument("model")
@click.option("--or-on-disk", is_flag=True, help="If the daemon is down, look in its models folder.")
def has(model: str, or_on_disk: bool) -> None:
    """Check that Ollama lists exactly this tag. Warn if it won't fit in memory."""
    ollama = _connect()
    try:
        tag = lookup(ollama, model)
    except Unreachable as error:
        if not (or_on_disk and (manifest := machine.stored_manifest(ollama.address, model))):
            raise Unreachable(str(error), NO_ANSWER) from None
        click.echo(f"{model} is on disk, at {manifest}")
        return
    sized = tag or choice.known(model)
    size = sized.size if sized else 0
    if warning := machine.memory_warning(ollama.address, model, size):
        _say(warning)
    if not tag:
        _say(f"{model} is not there" + (f": a download of about {size / 1e9:.0f} GB" if size else ""))
        raise SystemExit(1)
    click.echo(f"{tag.name} is listed, {size_in_words(tag.size)}")


@cli.command(epilog="Example: director-ollama fetch ollama qwen3:8b")
@_source
@click.argument("model")
def fetch(source: str, model: str) -> None:
    """Pull a model, download and import it from Hugging Face, or import it from a path."""
    sources.fetch(_connect(), source, model, _say)


@cli.command(epilog="Example: director-ollama validate mine --from qwen3:8b --num-ctx 16384")
@_derived_options
def validate(**wanted: str) -> None:
    """Check OLLAMA_HOST and the arguments for `derive`, without calling Ollama."""
    parse_host(_host())
    Derived.from_inputs(**wanted)


@cli.command(epilog="Example: director-ollama derive mine --from qwen3:8b --num-ctx 16384")
@_derived_options
@click.option("--ours", default="", metavar="STAMP", help="What this command printed last time.")
def derive(ours: str, **wanted: str) -> None:
    """Make a tag with a context size of its own, and print its stamp. No one else's tag is replaced."""
    click.echo(Derived.from_inputs(**wanted).build(_connect(), ours))


@cli.command(epilog="Example: director-ollama derived mine --from qwen3:8b --num-ctx 16384")
@_derived_options
def derived(**wanted: str) -> None:
    """Check that a tag is as `derive` would make it."""
    tag, ollama = Derived.from_inputs(**wanted), _connect()
    try:
        difference = tag.difference(ollama) if lookup(ollama, tag.name) else "it is not there"
    except Unreachable as error:
        raise Unreachable(str(error), NO_ANSWER) from None
    if difference:
        _say(f"{tag.name} needs building: {difference}")
        raise SystemExit(1)
    click.echo(f"{tag.name} is built, with num_ctx {tag.num_ctx}")


@cli.command(epilog="Example: director-ollama check qwen3.6-coder-64k --can tools")
@click.argument("model")
@click.option("--can", multiple=True, metavar="CAPABILITY", help="Also require tools, thinking or vision.")
@click.option("--values", is_flag=True, help="Also print `TAG DIGEST CONTEXT SPEED`, for a plan to read.")
def check(model: str, can: tuple[str, ...], values: bool) -> None:
    """Check that the exact tag is listed, and that it answers a chat."""
    ollama = _connect()
    tag, info = ollama.find(model), ollama.show(model)
    if lacking := sorted(set(can) - info.capabilities):
        raise Unsupported(
            f"{tag.name} does not support {', '.join(lacking)}. "
            "Choose a base model that does, such as --set BASE_MODEL=qwen3:8b."
        )
    question = [{"role": "user", "content": "Say hello in one short sentence."}]
    reply = ollama.chat(tag.name, question, options={"num_predict": 24})
    if not reply.content.strip():
        # Some models think whatever they are told, and need room to get past it.
        reply = ollama.chat(tag.name, question, options={"num_predict": 1024})
    if not reply.content.strip():
        raise OllamaError(f"{tag.name} gave an empty answer. Choose a chat model as BASE_MODEL.")
    context = ollama.loaded_context(tag.name) or info.context or "default"
    speed = f"{reply.tokens_per_second:.0f}"
    capped = f" (the model's limit; {info.num_ctx} was asked)" if info.context != info.num_ctx else ""
    able = "".join(f", supports {capability}" for capability in can)
    click.echo(f"{tag.name} answers: context {context}{capped}, {speed} tokens/s{able}", err=values)
    if values:
        click.echo(f"{tag.name} {short_digest(tag)} {context} {speed}")


@cli.command(epilog="Example: director-ollama remove mine --ours 5c8ab58186ff@1767225600")
@click.argument("model")
@click.option("--ours", metavar="STAMP", help="Leave the tag unless `derive` printed this for it.")
def remove(model: str, ours: str | None) -> None:
    """Remove a tag. With the daemon down, say how to do that later."""
    ollama = _connect()
    sources.discard_downloads(model)
    try:
        tag = lookup(ollama, model)
    except Unreachable:
        click.echo(f"{model} stays, since Ollama is down. To remove it later: ollama rm {model}")
        return
    if tag and ours is not None and not is_ours(ollama, tag, ours):
        click.echo(f"{model} stays, since this plan didn't make it")
        return
    if tag:
        ollama.delete(tag.name)
        if lookup(ollama, model):
            raise OllamaError(f"Ollama still lists {model} after deleting it. Try `ollama rm {model}`.")
    click.echo(f"{model} is gone")


def main() -> None:
    run_unit(cli)
