"""Where a thing is: on which machine, for which user, and beside which plan."""

import os
from pathlib import Path

from director.common.text import digest
from director.plan.model import Step
from director.run.blocks import ask_shell
from director.run.context import Site
from director.state import events as ev
from director.state.bookkeeping import as_fields
from director.state.model import Place

# A machine's name changes, on a Mac with every network, so it counts only where there is no id.
_WHO = """id=; IFS= read -r id </etc/machine-id
[ -n "$id" ] || id=$(PATH=$PATH:/usr/sbin; ioreg -rd1 -c IOPlatformExpertDevice 2>/dev/null | grep UUID || :)
printf '%s\\0' "${id:-$HOSTNAME}" "$HOSTNAME" "$EUID" "${HOME-}"
"""


def place_key(site: Site, step: Step) -> str:
    place = here(site, step)
    key = digest(place, 8)
    if key not in site.run.state.places:
        site.emit(ev.PlaceBound(key, as_fields(place)))
    return key


def here(site: Site, step: Step) -> Place:
    """A step whose blocks are all `local` never reaches its host, so its things are this machine's."""
    is_local = bool(step.blocks) and all(block.local for block in step.blocks)
    host, places = "" if is_local else site.machine, site.run.progress.places
    if host not in places:
        # The hosts' threads can't share this machine's shell, so each asks through its own.
        machine, name, user, home = [*ask_shell(site, step, _WHO)[1].split("\0"), "", "", ""][:4]
        place = Place(digest(machine, 10), name, user, home)
        if not host:
            plan = site.run.deployment.text.path
            inode = str(plan.parent.stat().st_ino)
            place = place._replace(folder=str(plan.parent), inode=inode, file=plan.name)
        places[host] = place
    return places[host]


def elsewhere(site: Site, step: Step, key: str) -> str:
    """How the place that a thing was made in differs from this one; empty if it doesn't."""
    then = site.run.state.places.get(key)
    if not then or (site.run.plan.portable and then.folder):
        return ""
    now = here(site, step)
    if then.machine != now.machine:
        return f"on another machine, {then.name}"
    if (then.user, then.home) != (now.user, now.home):
        return f"by another user, whose home is {then.home}"
    if then.folder != now.folder and then.inode != now.inode:
        return f"by a plan in another folder, {then.folder}"
    if then.file != now.file and os.path.lexists(Path(now.folder, then.file)):
        return f"by {then.file}, of which this is a copy"
    return ""


def original_folder(site: Site, step: Step, key: str) -> str:
    """The folder of the plan that this one was copied from, if that is still on this machine."""
    if not elsewhere(site, step, key).startswith("by a plan"):
        return ""
    folder = site.run.state.places[key].folder
    return folder if Path(folder).is_dir() else ""
