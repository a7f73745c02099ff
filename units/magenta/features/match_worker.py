"""A program that runs one regular expression, and that the system stops if it takes too much."""

import json
import re
import resource
import signal
import sys
from contextlib import suppress

if __name__ == "__main__":
    pattern, text, seconds = json.load(sys.stdin)
    # CPU time, so that a busy machine doesn't fail a cheap pattern. The signal ends the process.
    signal.setitimer(signal.ITIMER_PROF, seconds)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (1 << 29, 1 << 29))
    try:
        json.dump([match.span() for match in re.finditer(pattern, text, re.MULTILINE)], sys.stdout)
    except (re.error, OverflowError, RecursionError) as error:
        json.dump(str(error), sys.stdout)
