from hypothesis import given, settings
from hypothesis import strategies as st

from director.common.masking import MASK, Masker, StreamMasker
from tests.common.secret_samples import KEY, SECRETS

secrets = st.lists(
    st.text("ab-é\n", min_size=3, max_size=10).filter(lambda text: len(text.strip()) > 2), max_size=3
)


def streamed(masker, pieces):
    stream = StreamMasker(masker)
    return "".join(map(stream.feed, pieces)) + stream.feed("", last=True)


@settings(max_examples=150)
@given(secrets, st.data())
def test_no_chunking_lets_a_secret_through(secrets, data):
    masker = Masker()
    for secret in secrets:
        masker.add(secret)
    fillers = st.text("ab-é\n sk_x:/@.", max_size=6) | st.sampled_from(
        [*secrets, "://", "eyJ", KEY.splitlines()[0], *(f" {text} " for text in SECRETS)]
    )
    output = "".join(data.draw(st.lists(fillers, max_size=6)))
    cuts = sorted(data.draw(st.lists(st.integers(0, len(output)), max_size=12)))
    whole = masker.mask(output)
    for edges in (cuts, range(len(output))):
        pieces = [output[start:end] for start, end in zip([0, *edges], [*edges, len(output)], strict=True)]
        assert streamed(masker, pieces) == whole
    assert "Z" not in whole and not any(secret.strip() in whole for secret in secrets)


def test_an_endless_token_is_one_mask():
    assert streamed(Masker(), ["a sk-", *["Z" * 5000] * 50, " b"]) == f"a {MASK} b"


def test_an_endless_word_that_is_no_secret_comes_out_whole():
    for opening in ("eyJ", "hf_hub_", "http://host:"):
        pieces = [opening, *["Z" * 5000] * 50, " b"]
        assert streamed(Masker(), pieces) == "".join(pieces)


def test_a_prompt_is_not_held_back():
    assert StreamMasker(Masker()).feed("Password:") == "Password:"


def test_the_released_rules_can_be_asked_for_alone():
    masker = Masker()
    masker.add("declared")
    masker.learn({"A_TOKEN": "old-rule-value"})
    masker.learn({"DB_PASS": "new-rule-value"})
    text = f"declared old-rule-value new-rule-value sk-{'Z' * 20} db://me:pw@host"
    assert masker.mask(text) == f"{MASK} {MASK} {MASK} {MASK} db://me:{MASK}@host"
    assert masker.mask_as_released(text) == f"{MASK} {MASK} new-rule-value {MASK} db://me:pw@host"


def test_ordinary_text_is_left_alone():
    text = (
        "task-0123456789abcdef0123 hf_hub_download 9f86d081884c7d659a2feaa0c55ad015 ASIA-PACIFIC-NORTHEAST-1"
    )
    masker = Masker("X_TOKEN=written-in-the-plan")
    masker.learn({"A_TOKEN": "short", "X_TOKEN": "written-in-the-plan", "TOKEN_FILE": "9f86d081884c"})
    assert masker.mask(f"{text} short written-in-the-plan") == f"{text} short written-in-the-plan"
