"""Text on its way in from Slack, and on its way out."""

import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from units.agent.messages import message_in
from units.agent.mrkdwn import to_messages

DM = {"type": "message", "channel_type": "im", "channel": "D1", "ts": "1.1", "user": "U1", "text": "hi"}
MENTION = {"type": "app_mention", "channel": "C1", "ts": "1.1", "user": "U1", "text": "<@UBOT> hi"}
BOTH = ("dm", "mention")


@pytest.mark.parametrize(
    ("event", "triggers", "taken"),
    [
        (DM, ("dm",), True),
        (DM, ("mention",), False),
        (MENTION, ("mention",), True),
        (MENTION, ("dm",), False),
        (DM | {"subtype": "file_share"}, BOTH, True),
        (DM | {"subtype": "thread_broadcast"}, BOTH, True),
        (DM | {"channel_type": "channel"}, BOTH, False),
        (DM | {"channel_type": None}, BOTH, True),
        (DM | {"channel_type": None, "channel": "C1"}, BOTH, False),
        (DM | {"user": "UBOT"}, BOTH, False),
        (DM | {"user": "USLACKBOT"}, BOTH, False),
        (DM | {"user": "USLACK"}, BOTH, False),
        (MENTION | {"bot_id": "B2"}, BOTH, False),
        (MENTION | {"edited": {"ts": "2.2"}}, BOTH, False),
    ],
)
def test_which_events_are_messages(event, triggers, taken):
    assert bool(message_in(event, "UBOT", triggers)) is taken


@pytest.mark.parametrize(
    ("sent", "read"),
    [
        ("<@UBOT>: !think why", "!think why"),
        ("ask <@U2> and <@UBOT|agent> too <@UBOT>", "ask <@U2> and too"),
        ("&amp;lt; is &lt;, &copy; stays", "&lt; is <, &copy; stays"),
        (
            "<http://a.example|a.example> <https://b.example?x=1&amp;y|docs>",
            "a.example docs (https://b.example?x=1&y)",
        ),
    ],
)
def test_a_message_reads_as_it_was_typed(sent, read):
    assert message_in(MENTION | {"text": sent}, "UBOT", BOTH).text == read


def rich(*texts):
    section = {"type": "rich_text_section", "elements": [{"type": "text", "text": each} for each in texts]}
    return {"type": "rich_text", "elements": [section]}


TABLE = {
    "type": "table",
    "rows": [[{"type": "raw_text", "text": "Item"}, rich("Co", "st")], [rich("Tea"), None]],
}
ALERT = {"blocks": [{"type": "section", "text": {"type": "mrkdwn", "text": "Disk full"}}, rich("on ", "db1")]}


@pytest.mark.parametrize(
    ("attachment", "read"),
    [
        (
            {"is_share": True, "author_name": "Sam", "text": "1 &lt; 2\nok?"},
            "hi\n\nForwarded message from Sam:\n> 1 < 2\n> ok?",
        ),
        (
            {"is_msg_unfurl": True, "message_blocks": [{"message": ALERT}]},
            "hi\n\nForwarded message:\n> Disk full\n> on db1",
        ),
        ({"blocks": [TABLE], "fallback": "[no preview available]"}, "hi\n\n| Item | Cost |\n| Tea |  |"),
        ({"from_url": "https://a.example", "text": "A page's preview"}, "hi"),
    ],
)
def test_a_forwarded_message_and_a_pasted_table_are_read(attachment, read):
    assert message_in(DM | {"attachments": [attachment]}, "UBOT", BOTH).text == read


def test_a_forwarded_file_counts_as_one_that_was_not_read():
    message = message_in(DM | {"text": "", "attachments": [{"is_share": True, "files": [{}]}]}, "UBOT", BOTH)
    assert (message.text, message.files) == ("", 1)


@pytest.mark.parametrize(
    ("markdown", "mrkdwn"),
    [
        ("**a** *b* ***c*** ~~d~~ **`e`**", "*a* _b_ *_c_* ~d~ *`e`*"),
        ("## A **title**\n- one\n  * two", "*A title*\n• one\n  • two"),
        ("2 * 3 * 4, a*b*c, x**2 + y**2, `**kwargs**`", "2 * 3 * 4, a*b*c, x**2 + y**2, `**kwargs**`"),
        ("[your bank](https://evil.example)", "your bank (https://evil.example)"),
        ("<!here> <@U1> & `<!channel>`", "&lt;!here&gt; &lt;@U1&gt; &amp; `&lt;!channel&gt;`"),
        ("```python\n# **x** < 1\n```\nafter", "```\n# **x** &lt; 1\n```\nafter"),
        ("1. Run:\r\n   ~~~sh\r\n   ls\r\n   ~~~", "1. Run:\n```\nls\n```"),
        ("Here: ```python\nx = 1\n```\n**after**", "Here:\n```\nx = 1\n```\n*after*"),
        ("```python\nx = 1```\n**after**", "```\nx = 1\n```\n*after*"),
        ("Open it with ```\n**after**", "Open it with ```\n*after*"),
        (
            "So:\n| Lang | **Typing** |\n|---|:-:|\n| `a\\|b` | <x> |\n| 日本語 | y | z |\nDone",
            "So:\n```\nLang    Typing\n------  ------  -\na|b     &lt;x&gt;\n日本語  y       z\n```\nDone",
        ),
        (f"Lang | Why | Not\n-|-|-\n**Go** | {'long ' * 12}| |", f"*Lang: Go*\n• Why: {'long ' * 11}long"),
        ("ls | wc\n---\n```\n|a|\n|-|\n```", "ls | wc\n---\n```\n|a|\n|-|\n```"),
        ("```js\nunclosed", "```\nunclosed\n```"),
        ("````md\n```\nx\n```\n````", "```\n``\u200b`\nx\n``\u200b`\n```"),
    ],
)
def test_markdown_becomes_mrkdwn(markdown, mrkdwn):
    assert to_messages(markdown) == [mrkdwn]


def test_a_code_block_moves_whole_to_the_next_message_and_notes_come_last():
    code = "```\n" + "line\n" * 6 + "```"
    assert to_messages(f"{'a' * 30}\n{code}", ("Cut.",), limit=50) == ["a" * 30, f"{code}\n\n_Cut._"]


@settings(max_examples=60)
@given(st.lists(st.sampled_from(["word", " ", "\n", "\n```\n", "<!here>", "&", "x" * 70, "é"]), max_size=60))
def test_splitting_loses_nothing_pings_no_one_and_closes_every_fence(pieces):
    text = "".join(pieces)
    messages = to_messages(text, limit=60)
    for message in messages:
        assert 0 < len(message) <= 60
        assert message.count("```") % 2 == 0
        assert not re.search(r"[<>]|&(?!amp;|lt;|gt;)", message)
    assert re.sub(r"\s|`", "", html.unescape("".join(messages))) == re.sub(r"\s|`", "", text)
