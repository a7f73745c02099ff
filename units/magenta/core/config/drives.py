"""The figures of interoception. config.example.yaml says what each means."""

from typing import Any

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, field_validator

from units.magenta.core.config.section import Section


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
