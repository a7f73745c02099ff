"""Speech: ElevenLabs, which bills by the character, and a relay that makes and delivers audio itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import quote

from units.magenta.core.config import Config
from units.magenta.errors import Unavailable
from units.magenta.web.api import Api

MODEL = "eleven_flash_v2_5"
# Its default output is MP3 at a constant 128 kbit/s.
BYTES_A_SECOND = 16000


@dataclass(frozen=True)
class Voice:
    id: str
    name: str


def list_voices(config: Config) -> list[Voice]:
    """By the paged route: `/v1/voices` stops working once a workspace has more than 500."""
    found: dict[str, Voice] = {}
    asked: dict[str, str] = {}
    with _connect(config, timeout=15) as api:
        while True:
            page, before = api.get("/v2/voices", page_size=100, **asked), len(found)
            for voice in page.get("voices") or []:
                found[voice["voice_id"]] = Voice(voice["voice_id"], voice.get("name") or "")
            if not (page.get("has_more") and page.get("next_page_token")) or len(found) == before:
                return list(found.values())
            asked["next_page_token"] = page["next_page_token"]


def synthesise(config: Config, text: str, voice_id: str, model_id: str = MODEL) -> bytes:
    body = {
        "text": text,
        "model_id": model_id,
        "voice_settings": {"stability": 0.5, "similarity_boost": 0.75},
    }
    with _connect(config, timeout=60) as api:
        response = api.request("POST", f"/v1/text-to-speech/{quote(voice_id, safe='')}", json=body)
    if not response.content or response.headers.get("content-type", "").startswith(
        ("text/", "application/json")
    ):
        raise Unavailable(f"ElevenLabs ({config.elevenlabs.base_url}) answered, but sent no audio")
    return response.content


def _connect(config: Config, timeout: float) -> Api:
    # It answers 401 to a used-up quota too.
    name = config.secret_name("elevenlabs.api_key")
    advice = f"Check the key's quota, or store another with `director secret set {name}`."
    headers = {"xi-api-key": config.require("elevenlabs.api_key")}
    return Api("ElevenLabs", config.elevenlabs.base_url, timeout=timeout, advice=advice, headers=headers)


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
