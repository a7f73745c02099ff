"""What a Magenta agent costs: wakes of the model, ticks until it takes up a mention, CPU for an idle tick.

Run: .venv/bin/python -m bench.magenta

The first two run on a virtual clock. The third uses the real clients against a real Bluesky network and a
real Letta server on loopback (installed on first use, as for `scripts/test --real`), and counts this
thread's CPU time only, so that neither the waiting nor the servers' work is in it. Last, on those
servers, with a scripted model and a clock that skips: an idle day, and fifty people who mention it at once.
A turn's tokens are counted by a real Ollama, with SmolLM2's tokenizer.
"""

import os
import random
import statistics
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from tests.rigs.bluesky import bluesky_network
from tests.rigs.letta.model import ScriptedModel
from tests.rigs.letta.server import KEY, letta_server
from tests.rigs.minds import LETTA_MODEL, WINDOW
from tests.rigs.ollama import TOOLS, real_ollama
from tests.rigs.sandbox import Sandbox
from tests.rigs.scripted_ollama import MODEL
from tests.units.magenta.platform import Platform
from tests.units.magenta.record.test_record import Server
from tests.units.magenta.world import World, proposal
from units.magenta import Heartbeat, Signal
from units.magenta.core.clock import DAY
from units.magenta.heartbeat.service import simulate
from units.magenta.inbox.source import Notification
from units.magenta.mind.letta.connection import connect, create_agent
from units.magenta.outbox.draft import Draft
from units.magenta.turns.tool import OWN_TURNS
from units.ollama.client import Ollama

SEEDS = 20
MENTIONS = 100
TICKS = 300
CROWD = 50


def idle_days(world):
    config = world.open().config

    def wakes(hours, seed):
        return sum(wake.outcome != "skipped" for _, wake in simulate(config, hours, seed, 60))

    days = [wakes(24, seed) for seed in range(SEEDS)]
    print(f"model wakes in an idle first day, {SEEDS} seeds: {min(days)} to {max(days)} (target: at most 4)")
    week = Counter(at // DAY for at, wake in simulate(config, 7 * 24, 0, 60) if wake.outcome != "skipped")
    print(
        f"model wakes on each of the next six days: {[week[day] for day in range(1, 7)]} (target: at most 1)"
    )


def mention_delays(world, model):
    """Mentions at random ticks, while every other signal fires as usual and errors keep anxiety busy."""
    platform, chance, delays = Platform(agent := world.open()), random.Random(1), Counter()
    model.default = proposal()
    for _ in range(MENTIONS):
        if chance.random() < 0.2:
            agent.events.error("something broke")
        for _ in range(chance.randrange(30)):
            world.skip(60)
            Heartbeat(agent).tick()
        mention, ticks = platform.notify(), 0
        while not agent.inbox.processed(mention):
            world.skip(60)
            Heartbeat(agent).tick()
            ticks += 1
        delays[ticks] += 1
    spread = ", ".join(f"{count} in {ticks}" for ticks, count in sorted(delays.items()))
    print(f"ticks until a mention is taken up, of {MENTIONS}: {spread} (target: at most 2)")


def add_a_past(agent):
    """Months of use, so that a query which scans a table would show."""
    then = agent.clock() - 10 * DAY
    with agent.store.transaction():
        agent.inbox.add(
            Notification(f"n{n}", "bluesky", "like", "a", "a", then - n * 600) for n in range(20_000)
        )
        agent.inbox.clear_pending()
        for n in range(2000):
            agent.drafts.save(Draft(text="x" * 200, status="committed", sent_at=then - n * 3600), "committed")
        for _ in range(5000):
            agent.limbic.force(Signal.STALE)


def idle_ticks(world, name):
    agent, costs = world.open(), []
    for _ in range(TICKS):
        started = time.thread_time()
        tick = Heartbeat(agent).tick()
        assert not tick.problems, tick.problems
        if not tick.wake:
            costs.append((time.thread_time() - started) * 1000)
    median, high = statistics.median(costs), statistics.quantiles(costs, n=20)[-1]
    print(f"idle tick, Bluesky and {name}: median {median:.1f} ms of CPU, p95 {high:.1f} (target: under 20)")


def left_alone(world, model, network, crowd, name):
    """An idle day and then a crowd, a tick a minute, with the default pacing and AUTONOMY=auto."""
    me = network.account("agent")
    agent = world.configure(me.config, autonomy="auto").open()
    world.skip(-DAY)
    model.default = "Nothing to do."
    for _ in range(24 * 12):
        world.skip(300)
        Heartbeat(agent).tick()
    spent = agent.budget.spent
    print(f"an idle first day on {name}: {spent('wakes')} wakes, {spent('tokens')} tokens")
    for person in crowd:
        person.mention(me, "hello", wait=person is crowd[-1])
    model.default, minutes = '{"action": "reply", "text": "Hello!"}', 0
    while len(me.records()) < len(crowd) and minutes < 120:
        Heartbeat(agent).tick()
        world.skip(60)
        minutes += 1
    sent = me.records()
    print(f"{len(crowd)} mentions at once on {name}: {len(sent)} answered in {minutes} ticks (target: 60)")


def turn_tokens(world, model, network, folder):
    """The whole first prompt of each kind of turn, with Bluesky and the memory record on."""
    me, record = network.account("agent"), Server(world.box)
    record.start()
    memory = {"enabled": True, "url": f"http://127.0.0.1:{record.port}"}
    agent, model.default = world.configure(me.config, name="rex", memory=memory).open(), "Nothing to do."
    with real_ollama(folder) as host, Ollama(host) as counter:

        def count(name, asked, target):
            tools, options = asked.get("tools", []), {"num_ctx": 8192, "num_predict": 1}
            tokens = counter.chat(TOOLS, asked["messages"], tools=tools, options=options).prompt_tokens
            print(f"{name}: {tokens} tokens, with {len(tools)} tools (target: {target:,})", flush=True)

        agent.turns.run("operator", "Hello.")
        count(f"chat, which can reach {len(agent.turns.offered('operator'))} tools", model.chats[-1], 3000)
        for signal in sorted(set(OWN_TURNS) - {"operator"}):
            Heartbeat(agent).tick(Signal(signal))
            asked = model.chats[-1]
            # Without the earlier turns of the conversation.
            count(
                f"a {signal} wake", asked | {"messages": [asked["messages"][0], asked["messages"][-1]]}, 3000
            )
        network.account().mention(me, "https://example.com/")
        agent.senses.refresh()
        model.script('{"action": "use_tools"}', '{"action": "ignore"}')
        agent.responder.run()
        count("a mention", model.chats[-2], 1500)
        count("a mention that asks for its tools", model.chats[-1], 1500)


def main():
    with ExitStack() as cleanup:

        def folder():
            return Path(cleanup.enter_context(tempfile.TemporaryDirectory()))

        def new_world():
            box = cleanup.enter_context(Sandbox(folder()))
            return World(box, cleanup).configure(mind="ollama", ollama={"host": model.host, "model": MODEL})

        # Never the real secret store.
        os.environ |= {"HOME": str(folder()), "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring"}
        os.environ.pop("XDG_DATA_HOME", None)
        model = cleanup.enter_context(ScriptedModel())
        model.add_model(MODEL, num_ctx=WINDOW, max_context=WINDOW)
        idle_days(new_world())
        mention_delays(new_world(), model)

        network = cleanup.enter_context(bluesky_network(folder()))
        world = new_world()
        # The record's keys go to this agent's secret store.
        os.environ["HOME"] = world.box.env["HOME"]
        turn_tokens(world, model, network, folder())
        me, you = network.account("agent"), network.account()
        for number in range(30):
            you.mention(me, f"hello {number}", wait=number == 29)
        world = new_world().configure(me.config, flow={"overlap_seconds": 0})
        agent = world.open()
        agent.senses.refresh()
        add_a_past(agent)
        idle_ticks(world, "the Ollama mind")

        url = cleanup.enter_context(letta_server(folder(), model.host))
        agent_id = create_agent(cleanup.enter_context(connect(url, KEY, 120)), "bench", LETTA_MODEL)
        world.configure(mind="letta", letta={"base_url": url, "api_key": KEY, "agent_id": agent_id})
        idle_ticks(world, "Letta")

        crowd = [network.account() for _ in range(CROWD)]
        left_alone(new_world(), model, network, crowd, "the Ollama mind")
        on_letta = new_world().configure(mind="letta", letta=world.settings["letta"])
        left_alone(on_letta, model, network, crowd, "Letta")


if __name__ == "__main__":
    main()
