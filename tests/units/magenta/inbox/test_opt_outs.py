import pytest

from units.magenta.inbox.inbox import asks_to_stop

ASKING = [
    "STOP",
    "@iris.test stop it please",
    "@iris.test please stop replying to me.",
    "Can you stop tagging me?",
    "That's wrong. Don’t ever reply to me again",
    "ugh, leave me alone",
    "I didn't ask for this, please stop",
    "unsubscribe",
]
NOT_ASKING = [
    "where is the bus stop?",
    "how do I stop replying to trolls?",
    "Stop, that's too funny",
    "don't stop!",
    "why don't you reply to me?",
    "my cat won't leave me alone",
    "never stop answering me",
    "please " * 2000,
]


@pytest.mark.parametrize("text", ASKING + NOT_ASKING, ids=lambda text: text[:30])
def test_who_asks_it_to_stop(text):
    assert asks_to_stop(text) == (text in ASKING)


def test_the_model_can_name_any_other_way_of_asking(platform, ollama_rig):
    platform.notify(text="Lass mich in Ruhe."), platform.notify()
    ollama_rig.script('{"action": "stop", "text": ""}')
    assert [platform.agent.responder.run().outcome for _ in range(2)] == ["acknowledged", "skipped"]
    assert platform.submit("Hello @ada.test").reasons == ["asked_to_stop"]
