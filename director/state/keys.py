"""The keys of a record: a step at a site, and a value there. Also how people read them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from director.plan.model import DELETED

_ITEM = re.compile(r"(?:^| )\[([^\[\]]*)\]$")
_KEY = re.compile(r"((?:[^@\[]|\[[^\[\]]*\])+?)(?:\[([^\[\]]+)\])?(?:@(.*))?")


class At(NamedTuple):
    """A step at a site, whose key is `web1`, `[crm]`, `web1 [crm]`, or empty for this machine."""

    step: str
    host: str = ""

    def __str__(self) -> str:
        return key_of(*self)


def site_key(machine: str, item: str) -> str:
    return f"{machine} [{item}]".lstrip() if item else machine


def machine_of(key: str) -> str:
    return _ITEM.sub("", key) if key.endswith("]") else key


def item_of(key: str) -> str:
    found = _ITEM.search(key) if key.endswith("]") else None
    return found[1] if found else ""


def key_of(name: str, host: str) -> str:
    """The key of a value that was recorded at a site, and the text of an `At`: `url[crm]@web1`."""
    if not host:
        return name
    machine, item = machine_of(host), item_of(host)
    return name + (f"[{item}]" if item else "") + (f"@{machine}" if machine else "")


def split_key(key: str) -> At:
    if "[" in key and (found := _KEY.fullmatch(key)):
        return At(found[1], site_key(found[3] or "", found[2] or ""))
    name, _, host = key.partition("@")
    return At(name, host)


def step_label(step: str, title: str, hosts: Iterable[str] = ()) -> str:
    """`step 2 (Deploy) on web1, web2`, or `step 2[crm] (Database)`."""
    keys, name = sorted(filter(None, hosts)), number_of(step)
    if len(keys) == 1 and (item := item_of(keys[0])):
        keys, name = [machine_of(keys[0])], f"{name}[{item}]"
    places = ", ".join(keys)
    return f"step {name}{f' ({title})' if title else ''}{f' on {places}' if places else ''}"


def number_of(step: str) -> str:
    """A deleted step goes by the number that it had."""
    return step.removeprefix(DELETED).rpartition(".")[0] if step.startswith(DELETED) else step
