"""Module paths that programs were told to import still give the real modules."""

import importlib

import pytest

NAMES = {
    "": "Agent open_agent Signal Heartbeat LimbicLayer MagentaStateProvider World Emission",
    ".errors": "ConfigError BadInput Unavailable Rejected",
    ".web.api": "Api",
    ".web.fetch": "fetch",
    ".turns.tool": "tool",
    ".turns.session": "Session",
    ".outbox.draft": "Draft",
    ".mind.interface": "Mind",
    ".hooks": "Hooks",
    ".wiring": "install_features",
    ".config.schema": "SECRETS",
    ".cognition.lexicons": "BY_DRAFT_TYPE",
    ".flow.propose": "Proposal",
    ".flow.candidate": "Candidate",
    ".flow.observe": "Observation",
}


@pytest.mark.parametrize("path", NAMES)
def test_a_released_name_imports(path):
    module = importlib.import_module(f"units.magenta{path}")
    assert module is importlib.import_module(module.__name__)
    assert [name for name in NAMES[path].split() if not hasattr(module, name)] == []


def test_an_old_path_is_the_very_module_and_an_invented_one_is_missing():
    from units.magenta.cognition.lexicons import BY_DRAFT_TYPE

    from units.magenta.features.bluesky.records import lexicons

    assert BY_DRAFT_TYPE is lexicons.BY_DRAFT_TYPE
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("units.magenta.flow.invented")
