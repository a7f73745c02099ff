"""Settings that a plan saves, so that its service and a person's terminal see the same.

They go in a file of their own, beneath the config files: those are their author's, and are never rewritten.
"""

from collections.abc import Mapping

from units.magenta.core.config.layers import Layer, read_files, read_saved, write_saved
from units.magenta.core.config.load import merge, unknown_key
from units.magenta.core.config.schema import SECRETS
from units.magenta.core.home import Home
from units.magenta.errors import ConfigError


def save_settings(home: Home, changes: Mapping[str, str], *, dry_run: bool = False) -> list[str]:
    """Save the changes, of which an empty one removes its key. Returns the keys that differed."""
    before = read_saved(home)
    kept = Layer(before.origin, {key: value for key, value in before.values.items() if key not in changes})
    given = Layer("argument", {key: value for key, value in changes.items() if value})
    wanted = merge(home, [kept, given])
    actual = merge(home, [kept, given, *read_files(home.path / "config.yaml")])
    for key, value in changes.items():
        if key in SECRETS:
            raise ConfigError(f"{key} is a secret: run `director secret set {wanted.secret_name(key)}`")
        if key not in wanted.values() and key not in before.values:
            raise ConfigError(unknown_key(key))
        if value and actual.values()[key] != wanted.values()[key]:
            raise ConfigError(
                f"{actual.origin(key)} sets {key} to {actual.values()[key]}, and would win over {value}.\n"
                "Ask for that value here too, or take the key out of that file. Nothing was saved."
            )
    changed = [key for key, value in changes.items() if before.values.get(key, "") != value]
    if changed and not dry_run:
        write_saved(home, {**kept.values, **given.values})
    return changed
