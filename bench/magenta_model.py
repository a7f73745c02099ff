"""Whether a small real model answers plain mentions: real Ollama, SmolLM2-1.7B-Instruct, real Bluesky.

Run: .venv/bin/python -m bench.magenta_model

The first run downloads 3.4 GB. The model has the tests' template, since it comes with none that calls tools.
"""

import json
import os
import shutil
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from huggingface_hub import snapshot_download

from tests.rigs import ollama
from tests.rigs.bluesky import bluesky_network
from tests.rigs.cache import cached, sh
from tests.rigs.sandbox import Sandbox
from tests.units.magenta.world import World

REPOSITORY = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
MODEL = "smollm2-tools"
RUNS = 3
# With no link among them, the model is not offered the tool that reaches the internet.
MENTIONS = [
    "what is the capital of Portugal?",
    "do you have a favourite book?",
    "why is the sky blue?",
    "I planted tomatoes today. Any tips?",
    "are you a bot?",
    "thanks for following me!",
    "what should I cook tonight? I have eggs and rice",
    "how many legs does a spider have?",
    "can you recommend a film for a rainy day?",
    "my cat knocked my coffee over again",
]


def models():
    """A models folder that holds MODEL, at 8 bits."""

    def build(folder):
        weights = snapshot_download(REPOSITORY, allow_patterns=["*.json", "model.safetensors", "merges.txt"])
        # Ollama refuses the symlinks that a Hugging Face cache is made of.
        shutil.copytree(weights, folder / "weights")
        (folder / "Modelfile").write_text(
            f'FROM ./weights\nTEMPLATE """{ollama.TOOLS_TEMPLATE}"""\n'
            "PARAMETER num_ctx 8192\nPARAMETER num_thread 1\nPARAMETER num_predict 256\n"
        )
        with ollama._serving(folder / "home", folder / "models") as host:
            env = {"HOME": str(folder / "home"), "OLLAMA_HOST": host}
            sh(ollama.program(), "create", MODEL, "--quantize", "q8_0", "-f", folder / "Modelfile", env=env)
        shutil.rmtree(folder / "weights")

    return cached("smollm2-1.7b-q8-1", build) / "models"


def take_up(agent, text):
    """How many model calls the one pending mention took to get a held reply, or None if it got none."""
    calls, tokens, started = agent.budget.spent("model_calls"), agent.budget.spent("tokens"), time.monotonic()
    before = set(agent.drafts.ids("held"))
    summary = agent.responder.run().summary
    # A failure counts, and is not tried again.
    agent.inbox.clear_pending()
    calls, tokens = agent.budget.spent("model_calls") - calls, agent.budget.spent("tokens") - tokens
    replies = [
        draft for draft in agent.drafts.newest(["held"]) if draft.id not in before and draft.type == "reply"
    ]
    print(f"{text}\n  {calls} calls, {tokens} tokens, {time.monotonic() - started:.0f} s: ", end="")
    print(json.dumps(replies[0].text, ensure_ascii=False) if replies else summary, flush=True)
    return calls if replies else None


def main():
    store = models()
    with ExitStack() as cleanup:

        def folder():
            return Path(cleanup.enter_context(tempfile.TemporaryDirectory()))

        # Never the real secret store.
        os.environ |= {"HOME": str(folder()), "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring"}
        os.environ.pop("XDG_DATA_HOME", None)
        host = cleanup.enter_context(ollama._serving(folder(), store))
        network = cleanup.enter_context(bluesky_network(folder()))
        mind = {"mind": "ollama", "ollama": {"host": host, "model": MODEL, "timeout": 3600}}
        runs = []
        for _ in range(RUNS):
            me = network.account("iris")
            world = World(cleanup.enter_context(Sandbox(folder())), cleanup)
            agent, calls = world.configure(me.config, mind).open(), []
            for text in MENTIONS:
                network.account().mention(me, text)
                agent.senses.refresh()
                calls.append(take_up(agent, text))
            runs.append(calls)
    scores = [calls.count(1) + calls.count(2) for calls in runs]
    mean, in_one = statistics.mean(scores), sum(calls.count(1) for calls in runs)
    print(f"held replies in at most two calls, of {len(MENTIONS)}: {scores}, mean {mean:.1f} (target: 8)")
    print(f"in one call: {in_one} of {RUNS * len(MENTIONS)}")


if __name__ == "__main__":
    main()
