"""A value that `director secret get` gives a block is masked from that moment."""

import pytest

from director.shell.secrets import Listener
from director.shell.shell import Job
from tests.engine.writing import sh, verify

SECRET = "Zq81-hunter2-Xk93"


@pytest.mark.parametrize("command", ["apply", "walk"])
def test_it_is_on_no_screen_and_in_no_file_of_directors(write, box, command):
    box.run("director", "secret", "set", "db-password", "--stdin", stdin=SECRET)
    code = 'echo "as app:$(director secret get db-password | tee app.conf)"; sleep 0.1'
    plan = write("## 1. Connect", sh(code), verify("cat app.conf"))
    output = getattr(plan, command)("--yes").output
    assert ("as app:•••" in output, box.read("app.conf").strip()) == (True, SECRET)
    assert SECRET not in output + plan.text + plan.journal


@pytest.mark.parametrize("bash", ["system"], indirect=True)
def test_it_is_heard_of_before_any_output_that_has_it(shell, box):
    long, heard = "é\n" + "k" * 3000, []
    shell.assign({"LONG": long}, export=True)
    # Through a program that passes on no descriptor.
    code = """python3 -c 'import subprocess; subprocess.run("director secret get long".split())'"""
    for tty in (False, True)[: 1 if shell.values.get("DIRECTOR_HOST") else 2]:
        heard.clear()
        shell.run(Job(code, on_output=heard.append, on_secret=heard.append, tty=tty, attended=False))
        assert (heard[0], b"".join(heard[1:]).decode().replace("\r", "")) == (long, long + "\n")


def test_a_frame_is_found_wherever_the_output_is_cut():
    stream = b"a\x1eb\x1etoken 7 6162+\n\x1etoken 8 78\nc\x1etoken 7 63\nd\x1eto"
    for size in range(1, len(stream)):
        output, secrets = [], []
        listener = Listener("token", output.append, secrets.append)
        for start in range(0, len(stream), size):
            listener.feed(stream[start : start + size])
        listener.finish()
        assert (b"".join(output), secrets) == (b"a\x1ebcd\x1eto", ["x", "abc"])
