"""`magenta speak`: text to audio."""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

import click

from director.common.files import write_atomic
from units.magenta.cli.terminal import printable
from units.magenta.core.config import Config, load_config
from units.magenta.core.home import Home
from units.magenta.core.masking import Masker
from units.magenta.errors import BadInput
from units.magenta.features import voice as speech

_CHARACTERS_A_SECOND = 15


@click.command()
@click.argument("text", required=False)
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="The MP3 file to write."
)
@click.option("--voice", metavar="ID", help="In place of elevenlabs.voice_id.")
@click.option("--model", metavar="ID", default=speech.MODEL, show_default=True)
@click.option("--voices", is_flag=True, help="List the account's voices, and stop.")
@click.option("--relay", is_flag=True, help="Send it to the audio relay, and write no file.")
@click.option(
    "--dialogue",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="With --relay, in place of TEXT: a JSON list of objects, each with a `text`.",
)
@click.option("--caption", help="With --relay: words to go with the audio.")
def speak(
    text: str | None,
    output: Path | None,
    voice: str | None,
    model: str,
    voices: bool,
    relay: bool,
    dialogue: Path | None,
    caption: str | None,
) -> None:
    """Turn TEXT (or - for standard input) into speech, with ElevenLabs or your audio relay. Both may bill.

    \b
    Example:
      magenta speak "Good morning." -o morning.mp3
    """
    config = load_config(Home.find())
    if voices:
        listed = [f"{each.id}  {printable(each.name)}" for each in speech.list_voices(config)]
        click.echo("\n".join(listed) or "This account has no voices.")
        return
    if (output if relay else dialogue or caption) or (text and dialogue):
        raise BadInput("give TEXT with -o for a file; or --relay with TEXT or --dialogue, and --caption")
    text = _decoded(sys.stdin.buffer.read(), "standard input").strip() if text == "-" else text
    lines = _read_dialogue(dialogue) if dialogue else None
    _check(config, text or " ".join(str(line.get("text", "")) for line in lines or []), [lines, caption])
    voice = voice or config.elevenlabs.voice_id
    if relay:
        answer = speech.send_to_relay(
            config, text=text, dialogue=lines, voice_id=voice, model_id=model, caption=caption
        )
        click.echo(printable(answer.strip()) or "The relay accepted it.")
    else:
        _record(config, text or "", voice, model, output or Path(time.strftime("speech-%Y%m%d-%H%M%S.mp3")))


def _check(config: Config, spoken: str, besides: object) -> None:
    seconds, most = len(spoken) / _CHARACTERS_A_SECOND, config.elevenlabs.max_audio_seconds
    if not spoken.strip():
        raise BadInput('there is nothing to say; try `magenta speak "Good morning."`')
    if seconds > most:
        raise BadInput(
            f"that would take about {seconds:.0f} s to say, and elevenlabs.max_audio_seconds is {most:g}. "
            f"Cut it to {int(most * _CHARACTERS_A_SECOND)} characters, or raise the limit."
        )
    if Masker(config.known_secrets).finds_secret(f"{spoken} {besides}"):
        raise BadInput("the text holds a secret, so it was not sent")


def _record(config: Config, text: str, voice: str | None, model: str, output: Path) -> None:
    if not voice:
        raise BadInput(
            "no voice is chosen. `magenta speak --voices` lists them; then give --voice ID, "
            "or run `magenta config set elevenlabs.voice_id=ID`."
        )
    # Before the audio is paid for.
    if not os.access(output.resolve().parent, os.W_OK) or (output.exists() and not output.is_file()):
        raise BadInput(f"cannot write {output}: it must be a file, in a folder that you can write to")
    audio = speech.synthesise(config, text, voice, model)
    write_atomic(output, audio, mode=0o644)
    seconds = len(audio) / speech.BYTES_A_SECOND
    click.echo(f"wrote {output} (about {seconds:.0f} s)")
    if seconds > config.elevenlabs.max_audio_seconds:
        click.echo("warning: it came out longer than elevenlabs.max_audio_seconds", err=True)


def _read_dialogue(path: Path) -> list[dict[str, Any]]:
    try:
        lines = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} is not JSON: {error}") from None
    if not (isinstance(lines, list) and all(isinstance(line, dict) for line in lines)):
        raise BadInput(f'{path} must hold a list of objects, such as [{{"text": "Hello.", "voice_id": "…"}}]')
    return lines


def _decoded(data: bytes, source: str) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise BadInput(f"{source} is not UTF-8 text; save it as that") from None
