"""The `memory-record` entry point."""

from director.common.commands import run_with_extra


def main() -> None:
    run_with_extra("memory", ["mcp"], "units.memory.cli.main")


if __name__ == "__main__":
    main()
