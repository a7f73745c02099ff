"""An audio relay of the operator's own, which speaks a text or a dialogue and delivers the result."""

from collections.abc import Mapping, Sequence

from units.magenta.core.config import Config
from units.magenta.web.api import Api


def send_to_relay(
    config: Config,
    *,
    text: str | None = None,
    dialogue: Sequence[Mapping[str, object]] | None = None,
    voice_id: str | None = None,
    model_id: str | None = None,
    caption: str | None = None,
) -> str:
    """Returns what the relay answered."""
    body = {
        "text": text,
        "dialogue": dialogue,
        "voice_id": voice_id,
        "model_id": model_id,
        "caption": caption,
    }
    advice = f"Store its token with `director secret set {config.secret_name('relay_audio.token')}`."
    url, headers = config.require("relay_audio.url"), {"X-Relay-Token": config.require("relay_audio.token")}
    with Api("the audio relay", url, timeout=60, advice=advice, headers=headers) as api:
        return api.request("POST", "/audio", json=body).text
