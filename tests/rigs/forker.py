"""Runs `director` in a fork of a process that has already imported it.

Importing is most of what a small plan costs. Each command still has a process, a session, an environment
and an exit code of its own; the tests that kill or type at one start the installed command instead.
"""

import atexit
import json
import os
import subprocess
import sys
import tempfile
import traceback
from functools import cache
from pathlib import Path

COMMAND = Path(sys.executable).with_name("director")


def run(args, env, cwd):
    """The exit code, standard output and standard error."""
    server = _server()
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("out", "err")]
        print(json.dumps([args, env, str(cwd), list(map(str, streams))]), file=server.stdin, flush=True)
        try:
            code = int(server.stdout.readline())
        except BaseException:
            # After a test's timeout, the answer still to come would be taken for the next command's.
            server.kill()
            _server.cache_clear()
            raise
        return code, *(stream.read_bytes() for stream in streams)


@cache
def _server():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    server = subprocess.Popen([sys.executable, "-P", __file__], text=True, env={"LANG": "C.UTF-8"}, **pipes)
    atexit.register(server.communicate)
    return server


def _serve():
    import director.cli.log
    import director.cli.running
    import director.cli.status
    import director.host.secrets
    import director.schedule.review  # noqa: F401
    from director.cli.main import main

    for request in sys.stdin:
        if pid := os.fork():
            print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
        else:
            _become(main, *json.loads(request))


def _become(main, args, env, cwd, streams):
    os.setsid()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for number, path in enumerate([os.devnull, *streams]):
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT)
        os.dup2(descriptor, number)
        os.close(descriptor)
    sys.argv, code = [str(COMMAND), *args], 1
    try:
        main()
    except SystemExit as end:
        code = end.code or 0
    except BaseException:
        traceback.print_exc()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


if __name__ == "__main__":
    _serve()
