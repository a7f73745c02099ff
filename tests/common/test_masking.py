import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from director.common.masking import MASK, Masker, StreamMasker
from tests.common.secret_samples import KEY, LABELLED, SECRETS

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
        + [f"\n{text}\n" for text in LABELLED if len(text) < 100]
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
    assert masker.mask_declared(text) == f"{MASK} {MASK} new-rule-value {MASK} db://me:pw@host"


def test_ordinary_text_is_left_alone():
    text = (
        "task-0123456789abcdef0123 hf_hub_download 9f86d081884c7d659a2feaa0c55ad015 ASIA-PACIFIC-NORTHEAST-1"
    )
    masker = Masker("X_TOKEN=written-in-the-plan")
    masker.learn({"A_TOKEN": "short", "X_TOKEN": "written-in-the-plan", "TOKEN_FILE": "9f86d081884c"})
    assert masker.mask(f"{text} short written-in-the-plan") == f"{text} short written-in-the-plan"


@pytest.mark.parametrize("text", LABELLED, ids=range(len(LABELLED)))
def test_a_value_is_masked_by_its_name(text):
    assert Masker().mask(text) == streamed(Masker(), text) == LABELLED[text]
    assert Masker().mask_declared(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "PWD=/home/ada OLDPWD=/tmp SSH_PUBLIC_KEY=ssh-ed25519 SSH_KEY=~/.ssh/id TOKEN_FILE=t.txt KEY=colour",
        "--- PASS: TestLogin (0.00s)\nPASS: test-io\nPASS=12 FAIL=0 max_token=4096",
        "api-token: present\napi-token: stored in the system keyring\npasswd: password updated successfully",
        "bash: DB_PASSWORD: unbound variable\ncannot read the secret: permission denied",
        "cat: /etc/passwd: Input/output error\nsecret.txt: 3 lines\n  secretName: web-tls",
        'A_TOKEN=$(get) B_TOKEN="$B" C_TOKEN=${C} D_TOKEN= \n[ "$A_TOKEN" = x ] && [[ A_TOKEN == x ]]',
        "password: <yours>\ntoken: ***\nuse_token: true\nsecrets: []\nPass --set DB_PASSWORD=VALUE.",
        "Password: \nWelcome",
    ],
)
def test_what_only_looks_labelled_stays_readable(text):
    assert Masker().mask(text) == streamed(Masker(), text) == text


def test_what_the_plan_spells_out_and_a_keys_file_stay_readable():
    masker = Masker("```bash\nCACHE_KEY=v2 rm -r cache\n```")
    masker.learn({"SSH_KEY": "/home/ada/.ssh/id"})
    text = "CACHE_KEY=v2 rm -r cache\nusing /home/ada/.ssh/id\nCACHE_KEY="
    assert masker.mask(f"{text}v3") == text + MASK


def test_an_endless_value_is_one_mask_and_what_follows_a_short_one_comes_out_whole():
    endless = ["Z" * 5000] * 50
    assert streamed(Masker(), ["a token=", *endless, " b"]) == f"a token={MASK} b"
    for opening, shown in [('"token":"x",', f'"token":"{MASK}",'), ("token=${", "token=${")]:
        assert streamed(Masker(), [opening, *endless]) == shown + "".join(endless)


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
@pytest.mark.parametrize(
    "secret", ["Z'Z$Z\\Z\"Z`Z", "#Z Z,Z=~Z!*#Z", "~Zé'Z\tZ\x1bZ", "Z\nZ'Z", "Z\udcffZ'é"]
)
def test_a_secret_is_masked_however_bash_quotes_it(secret, locale):
    script = """export V=$1; export -p | grep -A1 ' V='; printf '%q\\n' "$V"; q=$(printf %q "$V")
        set -x; : "$V" "a $V b"; W=$V; [[ a == "$V" ]]; eval ": $q" """
    env = {"LC_ALL": locale, "PATH": "/usr/bin:/bin"}
    ran = subprocess.run(["bash", "-c", script, "-", secret], capture_output=True, env=env)
    output = (ran.stdout + ran.stderr).decode(errors="replace")
    masker = Masker()
    masker.add(secret)
    assert output.count("Z") > 15 and "Z" not in masker.mask(output) + streamed(masker, output)
    assert len(masker.secrets) == 1
