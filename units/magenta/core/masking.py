"""Keeping the agent's own secrets out of what it posts, logs and shows the model."""

import re
from collections.abc import Callable
from typing import Any

from director.common.secret_shapes import MIN_SECRET_LENGTH, has_secret, hide_secrets

_MASK = "[secret]"


class Masker:
    def __init__(self, secrets: Callable[[], set[str]]) -> None:
        self._secrets = secrets
        self._known: set[str] = set()
        self._pattern: re.Pattern[str] | None = None

    def mask(self, text: str) -> str:
        return hide_secrets((self._pattern or self._learn()).sub(_MASK, text), _MASK)

    def mask_within(self, value: Any) -> Any:
        """Each text in a JSON value. Masking the JSON itself would miss a secret that it has escaped."""
        if isinstance(value, dict):
            return {name: self.mask_within(item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.mask_within(item) for item in value]
        return self.mask(value) if isinstance(value, str) else value

    def finds_secret(self, text: str) -> bool:
        """Asks the secret store again, since a secret may have changed while the heartbeat ran."""
        return self._learn().search(text) is not None or has_secret(text)

    def _learn(self) -> re.Pattern[str]:
        self._known |= self._secrets()
        # A short secret could be part of an ordinary word.
        literals = [
            re.escape(secret) if len(secret) >= MIN_SECRET_LENGTH else rf"(?<!\w){re.escape(secret)}(?!\w)"
            for secret in sorted(self._known, key=len, reverse=True)
        ]
        self._pattern = re.compile("|".join(literals) or "(?!)")
        return self._pattern
