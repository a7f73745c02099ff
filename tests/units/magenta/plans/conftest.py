import pytest

from tests.rigs.sandbox import BIN


class Plans:
    """The bundled plans in a throwaway HOME, with the agent's home in its default place."""

    def __init__(self, box):
        self.box = box
        box.run("director", "init")

    def __call__(self, verb, *arguments, code=0, env=None, **inputs):
        settings = [f"--set={name}={value}" for name, value in inputs.items()]
        # As from cron: Director's own commands are not on PATH.
        path = self.box.env["PATH"].replace(f"{BIN}:", "")
        return self.box.run(
            BIN / "director", verb, *arguments, *settings, code=code, env={"PATH": path} | (env or {})
        )

    def magenta(self, *arguments, **options):
        return self.box.run("magenta", *arguments, **options)


@pytest.fixture
def plans(box, quiet):
    return Plans(box)
