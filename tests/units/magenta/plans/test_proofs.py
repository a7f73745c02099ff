"""`director test` on the Magenta plans. Each takes minutes, so they run only with PROVE_MAGENTA=1."""

import os

import pytest

from tests.engine.writing import director
from tests.rigs.letta.server import KEY
from tests.rigs.managers import use_manager
from tests.rigs.minds import LETTA_MODEL
from tests.rigs.sandbox import free_port, wait_for
from tests.rigs.scripted_ollama import MODEL
from tests.units.magenta.plans.test_letta_plan import model

pytestmark = [
    pytest.mark.real,
    pytest.mark.timeout(900),
    pytest.mark.skipif(not os.environ.get("PROVE_MAGENTA"), reason="it needs PROVE_MAGENTA=1"),
]


def prove(box, name, **inputs):
    use_manager(box, "foreground")
    director(box, "test", f"plans/{name}.md", "--yes", *(f"--set={it}={inputs[it]}" for it in inputs))
    wait_for(lambda: not box.processes(), "every process to end")


def test_on_ollama(plans, ollama_rig):
    inputs = {"OLLAMA_HOST": ollama_rig.model.host, "BASE_MODEL": MODEL, "AGENT_MODEL": "mind"}
    prove(plans.box, "magenta.ollama", **inputs)


def test_on_letta_with_the_memory_record(plans, letta_rig):
    letta_rig.model.default, plans.box.env["LETTA_API_KEY"] = model, KEY
    inputs = {"BLUESKY": "off", "LETTA_BASE_URL": letta_rig.url, "LETTA_MODEL": LETTA_MODEL}
    inputs |= {"MEMORY": "on", "MEMORY_PORT": free_port(), "MEMORY_RECORD_MODEL": "off"}
    prove(plans.box, "magenta.letta", **inputs)
