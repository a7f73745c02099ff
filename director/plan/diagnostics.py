"""Problems as data: what is wrong, where, and the way out. The CLI has the one renderer."""

from dataclasses import dataclass
from typing import Literal

from director.common.errors import DirectorError
from director.common.secret_shapes import hide_secrets


@dataclass(frozen=True, slots=True)
class Diagnostic:
    message: str
    fix: str = ""
    file: str = ""
    line: int = 0
    source: str = ""
    severity: Literal["error", "warning", "waiting"] = "error"

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


class Refusal(DirectorError):
    """Director won't start, or go on, for these reasons."""

    def __init__(self, *diagnostics: Diagnostic, exit_code: int = 2) -> None:
        super().__init__(diagnostics[0].message, exit_code)
        self.diagnostics = diagnostics


def problem_json(found: Diagnostic) -> dict[str, object]:
    texts = {"message": hide_secrets(found.message), "fix": found.fix, "source": hide_secrets(found.source)}
    return {"severity": found.severity, "file": found.file, "line": found.line, **texts}
