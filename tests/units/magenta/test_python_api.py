"""The names in docs/python-api.md."""

import importlib
import inspect
from pkgutil import resolve_name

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
    ".core.config.schema": "SECRETS",
    ".features.bluesky.records.lexicons": "BY_DRAFT_TYPE",
    ".respond.propose": "Proposal",
    ".respond.candidate": "Candidate",
    ".respond.observe": "Observation",
}
# Parameters, fields and methods.
MEMBERS = {
    "director.host.secrets:get_secret": "name account",
    "units.magenta:LimbicLayer": "external_provider settings store clock rng tick get_prompt_for_signal",
    "units.magenta:MagentaStateProvider": "sense",
    "units.magenta:Emission": "signal pressure reason forced context",
    "units.magenta.errors:Unavailable": "retry_after",
    "units.magenta.web.api:Api": "get",
    "units.magenta.turns.tool:tool": "kinds needs max_calls ends_turn reads_strangers changes_config"
    " private addresses",
    "units.magenta.turns.session:Session": "submit",
    "units.magenta.hooks:Hooks": "observe propose sources handlers around_turn",
    "units.magenta.inbox.source:Source": "poll context",
    "units.magenta.outbox.handler:Handler": "problems prepare send find",
}


@pytest.mark.parametrize("path", NAMES)
def test_a_documented_name_imports(path):
    module = importlib.import_module(f"units.magenta{path}")
    assert [name for name in NAMES[path].split() if not hasattr(module, name)] == []


@pytest.mark.parametrize("name", MEMBERS)
def test_a_documented_name_keeps_its_members(name):
    thing = resolve_name(name)
    assert set(MEMBERS[name].split()) - {*inspect.signature(thing).parameters, *dir(thing)} == set()
