"""Every setting, with its default. config.example.yaml says what each means."""

from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    field_validator,
)

from units.magenta.core.text import Fraction, listed


class Section(BaseModel):
    # YAML reads an unquoted id or password as a number.
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class SignalSettings(Section):
    base_interval_seconds: NonNegativeFloat
    accumulation_rate: NonNegativeFloat
    decay_rate: PositiveFloat
    emit_threshold: PositiveFloat
    priority: int
    max_interval_seconds: PositiveFloat | None
    cooldown_seconds: NonNegativeFloat | None
    cooldown_waived_at: PositiveFloat | None = None
    max_pressure: PositiveFloat = 1.5
    jitter_factor: float = Field(default=0.15, ge=0, lt=1)


# In the order of SignalSettings' fields.
_SIGNALS = {
    "social": (1200, 0.0008, 0.02, 0.7, 7, 7200, None),
    "curiosity": (3600, 0.0003, 0.015, 0.6, 4, 14400, None),
    "maintenance": (10800, 0.0001, 0.02, 0.75, 6, None, 900),
    "boredom": (14400, 0.0002, 0.01, 0.8, 2, 21600, 1800),
    "anxiety": (21600, 0.0001, 0.03, 0.8, 8, None, 180, 1.0),
    "drift": (21600, 0.0001, 0.005, 0.7, 3, 43200, None),
    "stale": (7200, 0.0002, 0.01, 0.6, 4, 28800, None),
    "uncanny": (3600, 0, 0.1, 0.7, 9, None, 600),
    "quiet": (0, 0, 0.0001, 0.9, 10, None, None),
}


class BoostSettings(Section):
    period_seconds: PositiveFloat = 60
    max_gap_seconds: PositiveFloat = 300
    by_hand: NonNegativeFloat = 0.3
    context_above: NonNegativeFloat = 0.5
    context_slope: NonNegativeFloat = 0.5
    context_high_above: NonNegativeFloat = 0.7
    context_high: NonNegativeFloat = 0.2
    per_error: NonNegativeFloat = 0.1
    errors_max: NonNegativeFloat = 0.4
    error_window_seconds: PositiveFloat = 3600
    idle_after_seconds: NonNegativeFloat = 7200
    idle: NonNegativeFloat = 0.1
    very_idle_after_seconds: NonNegativeFloat = 14400
    very_idle: NonNegativeFloat = 0.3
    drift_above: NonNegativeFloat = 0.3
    drift_slope: NonNegativeFloat = 0.3
    drift_window_seconds: PositiveFloat = 21600
    drift_min_outputs: PositiveInt = 3
    anomaly: NonNegativeFloat = 0.3
    anomaly_min_count: PositiveInt = 20
    anomaly_ratio: PositiveFloat = 5


class InteroceptionSettings(Section):
    tick_interval: PositiveFloat = 60
    signals: dict[str, SignalSettings] = Field(default={}, validate_default=True)
    boosts: BoostSettings = BoostSettings()
    stuck_after_seconds: PositiveFloat = 21600
    recheck_facts_after_seconds: PositiveFloat = 604800
    idle_backoff_seconds: NonNegativeFloat = 28800
    max_idle_backoff_seconds: NonNegativeFloat = 86400
    purge_every_wakes: PositiveInt = 6
    purge_after_seconds: NonNegativeFloat = 86400

    @field_validator("signals", mode="before")
    @classmethod
    def _over_the_defaults(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        for name, figures in given.items():
            if name not in _SIGNALS:
                raise ValueError(f"there is no signal {name!r}; the signals are {', '.join(_SIGNALS)}")
            if not isinstance(figures, dict | None):
                raise ValueError(f"{name} should hold keys such as emit_threshold")
        return {
            name: dict(zip(SignalSettings.model_fields, row, strict=False)) | (given.get(name) or {})
            for name, row in _SIGNALS.items()
        }


def _url(text: str) -> str:
    parts = urlsplit(text)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or " " in text:
        raise ValueError("should be a URL that starts with http:// or https://")
    return text.rstrip("/")


Url = Annotated[str, AfterValidator(_url)]
Phrases = Annotated[tuple[str, ...], BeforeValidator(listed)]


class LettaSettings(Section):
    api_key: SecretStr | None = None
    agent_id: str | None = None
    base_url: Url | None = None
    timeout: PositiveFloat = 600


class OllamaSettings(Section):
    host: str = "127.0.0.1:11434"
    model: str = "qwen3.6-coder-64k"
    timeout: PositiveFloat = 600


class BlueskySettings(Section):
    enabled: bool | None = None
    username: str | None = None
    password: SecretStr | None = None
    pds_uri: Url = "https://bsky.social"
    plc_uri: Url = "https://plc.directory"
    timeout: PositiveFloat = 30

    @property
    def on(self) -> bool:
        return self.username is not None if self.enabled is None else self.enabled


class XSettings(Section):
    enabled: bool = False
    api_key: SecretStr | None = None
    api_secret: SecretStr | None = None
    access_token: SecretStr | None = None
    access_token_secret: SecretStr | None = None
    base_url: Url = "https://api.x.com"
    timeout: PositiveFloat = 30
    poll_seconds: NonNegativeFloat = 60


class ElevenLabsSettings(Section):
    api_key: SecretStr | None = None
    voice_id: str | None = None
    max_audio_seconds: PositiveFloat = 59
    base_url: Url = "https://api.elevenlabs.io"


class RelayAudioSettings(Section):
    url: Url | None = None
    token: SecretStr | None = None


class MemorySettings(Section):
    enabled: bool = False
    url: Url = "http://127.0.0.1:8000"
    key: SecretStr | None = None
    ingest_key: SecretStr | None = None


class SalienceSettings(Section):
    addressed: Fraction = 0.7
    follow: Fraction = 0.45
    repost: Fraction = 0.3
    like: Fraction = 0.25
    other: Fraction = 0.1


class FallbackSettings(Section):
    confidence: Fraction = 0.7
    salience: SalienceSettings = SalienceSettings()
    delta_u_addressed: float = 0.2
    delta_u_other: float = 0.05
    cost_text: float = 0.1
    cost_other: float = 0.02
    voi_without_thread: float = 0.1


class FlowSettings(Section):
    page_size: int = Field(default=20, ge=1, le=100)
    overlap_seconds: NonNegativeFloat = 600
    first_look_seconds: NonNegativeFloat = 259200
    unaddressed_lapse_seconds: PositiveFloat = 86400
    thread_depth: NonNegativeInt = 6
    thread_parents: NonNegativeInt = 3
    max_candidates: PositiveInt = 3
    tool_steps: NonNegativeInt = 1
    max_attempts: PositiveInt = 3
    mentions_per_wake: PositiveInt = 3
    public_blocks: Phrases = ("persona", "zeitgeist")
    fallbacks: FallbackSettings = FallbackSettings()
    optionality_weight: float = 0.5
    min_score: float = 0
    stop_below_salience: Fraction = 0.35
    queue_below_salience: Fraction = 0.7
    archive_from_salience: Fraction = 0.45
    core_memory_from_salience: Fraction = 0.7
    commitment_phrases: Phrases = ("I will", "I'll", "will link", "writing up", "I promise", "as promised")
    commitment_lapse_seconds: PositiveFloat = 604800
    queue_batch: PositiveInt = 3
    unchanged_polls: PositiveInt = 3
    unchanged_action_chance: Fraction = 0.2


class PreflightSettings(Section):
    max_snapshot_age_seconds: PositiveFloat = 300
    min_confidence: Fraction = 0.55
    max_graphemes: int = Field(default=300, ge=1, le=300)
    max_thread_posts: PositiveInt = 25
    blocked_phrases: Phrases = ()
    human_risk_flags: Phrases = ("harassment", "personal_data", "political", "escalation", "high")
    duplicate_text_seconds: NonNegativeFloat = 7200
    duplicate_target_seconds: NonNegativeFloat = 86400
    cooldown_seconds: NonNegativeFloat = 30
    burst_commits: PositiveInt = 5
    burst_window_seconds: NonNegativeFloat = 3600
    burst_cooldown_seconds: NonNegativeFloat = 10800
    thread_actions: PositiveInt = 3
    thread_window_seconds: NonNegativeFloat = 1800
    thread_cooldown_seconds: NonNegativeFloat = 3600
    daily_replies_per_thread: PositiveInt = 8
    daily_replies_per_person: PositiveInt = 12


class BudgetSettings(Section):
    daily_wakes: NonNegativeInt = 60
    daily_mentions: NonNegativeInt = 200
    daily_model_calls: NonNegativeInt | None = None
    daily_tokens: NonNegativeInt | None = None
    backoff_seconds: NonNegativeFloat = 60
    max_backoff_seconds: NonNegativeFloat = 1800


class NotifySettings(Section):
    down_after_seconds: NonNegativeFloat = 900


class Settings(Section):
    name: str | None = None
    keychain_account: str | None = None
    mind: Literal["letta", "ollama"] = "letta"
    autonomy: Literal["review", "auto"] = "review"
    letta: LettaSettings = LettaSettings()
    ollama: OllamaSettings = OllamaSettings()
    bluesky: BlueskySettings = BlueskySettings()
    x: XSettings = XSettings()
    elevenlabs: ElevenLabsSettings = ElevenLabsSettings()
    relay_audio: RelayAudioSettings = RelayAudioSettings()
    memory: MemorySettings = MemorySettings()
    budget: BudgetSettings = BudgetSettings()
    notify: NotifySettings = NotifySettings()
    flow: FlowSettings = FlowSettings()
    preflight: PreflightSettings = PreflightSettings()
    interoception: InteroceptionSettings = InteroceptionSettings()
    tool_caps: dict[str, PositiveInt] = Field(default={})


SECRETS = {
    "letta.api_key": "LETTA_API_KEY",
    "bluesky.password": "BSKY_PASSWORD",
    "x.api_key": "X_API_KEY",
    "x.api_secret": "X_API_SECRET",
    "x.access_token": "X_ACCESS_TOKEN",
    "x.access_token_secret": "X_ACCESS_TOKEN_SECRET",
    "elevenlabs.api_key": "ELEVENLABS_API_KEY",
    "relay_audio.token": "RELAY_AUDIO_TOKEN",
    "memory.key": "MEMORY_KEY",
    "memory.ingest_key": "MEMORY_INGEST_KEY",
}

VARIABLES = SECRETS | {
    "keychain_account": "KEYCHAIN_ACCOUNT",
    "mind": "MAGENTA_MIND",
    "autonomy": "AUTONOMY",
    "letta.agent_id": "LETTA_AGENT_ID",
    "letta.base_url": "LETTA_BASE_URL",
    "ollama.host": "OLLAMA_HOST",
    "bluesky.enabled": "BLUESKY",
    "bluesky.username": "BSKY_USERNAME",
    "bluesky.pds_uri": "PDS_URI",
    "x.enabled": "X",
    "x.base_url": "X_BASE_URL",
    "elevenlabs.voice_id": "ELEVENLABS_VOICE_ID",
    "elevenlabs.max_audio_seconds": "ELEVENLABS_MAX_AUDIO_SECONDS",
    "elevenlabs.base_url": "ELEVENLABS_BASE_URL",
    "relay_audio.url": "RELAY_AUDIO_URL",
    "memory.enabled": "MEMORY",
}
