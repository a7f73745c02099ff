import subprocess

import pytest

from director.common import secret_shapes as shapes
from tests.common.secret_samples import KEY, SECRETS

ORDINARY = [
    "task-0123456789abcdef0123 hf_hub_download ASIA-PACIFIC-NORTHEAST-1 linuxapp-configuration",
    "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08 123e4567-e89b-12d3-a456-426614174000",
    "arn:aws:secretsmanager:eu-west-1:123456789012:secret:db /var/lib/app/disk_0123456789abcdef",
    "ssh://git@example.org:22/repo http://localhost:8080/a@b git@example.org:me/repo",
    "eyJuYW1lIjoiYmFzZTY0IG9mIEpTT04ifQ==",
    KEY.replace("PRIVATE", "PUBLIC"),
]
NO_VALUE_IN_IT = [
    'psql "postgres://app:$DB_PASS@db/app" db://a:${P}@h db://a:<password>@h db://a:***@h db://a:•••@h',
    'http://localhost:8080?to=a@b.org {"url":"http://host:80","to":"a@b.org"} http://[::1]:80,a@b',
    f"grep -q -- '{KEY.splitlines()[0]}' /etc/ssl/private/server.key",
]


def bash_finds(text):
    command = ["bash", "-c", "[[ $1 =~ $2 ]]", "-", text, shapes.SECRET_ERE]
    return {0: True, 1: False}[subprocess.run(command).returncode]


@pytest.mark.parametrize("text", SECRETS, ids=range(len(SECRETS)))
def test_a_secret_is_found_by_its_shape(text):
    assert shapes.hide_secrets(f"a {text} b") == f"a {SECRETS[text]} b"
    assert shapes.has_secret(text) and bash_finds(text)


def test_ordinary_text_stays_readable():
    assert [text for text in ORDINARY + NO_VALUE_IN_IT if shapes.has_secret(text)] == []
    assert list(filter(bash_finds, ORDINARY)) == []


def test_names():
    always = "API_TOKEN db_password CLIENT_SECRET OPENAI_API_KEY AWS_SECRET_ACCESS_KEY"
    wider = "SECRET_KEY_BASE DB_PASS DB_PASSWD GPG_PASSPHRASE SSH_PRIVATE_KEY MYAPIKEY MEMORY_RECORD_KEY"
    wider += " STRIPE_KEY MYSQL_PWD ADMIN_PW PASS"
    never = (
        "TOKENIZER MAX_TOKENS PASS_COUNT BYPASS SECRETARY KEY PWD OLDPWD MONKEY PUBLIC_KEY SSH_PUBLIC_KEY "
        "SECRET_ARN SECRET_ID SECRET_NAME SECRETS_DIR SECRET_KEY_FILE SECRET_PATH"
    )
    names = f"{always} {wider} {never}".split()
    assert list(filter(shapes.always_secret_name, names)) == always.split()
    assert list(filter(shapes.is_secret_name, names)) == f"{always} {wider}".split()


def test_the_narrower_rule_has_only_the_well_known_tokens():
    assert [text[:4] for text in SECRETS if shapes.has_token(text)] == ["xoxb", "sk-Z", "ghp_", "AKIA"]
