"""The `magenta` command."""

import atexit
import gc

from director.common.commands import run_with_extra


def main() -> None:
    # The SDKs build thousands of classes that never die, and collecting among them is a third of a start.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    libraries = [
        "atproto",
        "html_text",
        "letta_client",
        "mcp",
        "oauthlib",
        "regex",
        "rich",
        "tlds",
        "tzlocal",
    ]
    run_with_extra("magenta", libraries, "units.magenta.cli.main")


if __name__ == "__main__":
    main()
