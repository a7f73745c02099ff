"""What this machine has for Ollama: the program, the memory, and a daemon that starts by itself."""

import os
import shutil
import sys
from pathlib import Path

from units.ollama.address import DEFAULT_HOST, Address, parse_host
from units.ollama.names import full_name

# Cron, SSH commands and launchd have none of these on PATH.
_USUAL_FOLDERS = (
    "/opt/homebrew/bin",
    "/usr/local/bin",
    "/Applications/Ollama.app/Contents/Resources",
    "~/Applications/Ollama.app/Contents/Resources",
    "/home/linuxbrew/.linuxbrew/bin",
    "/snap/bin",
    "~/.local/bin",
)
_APPS = ("/Applications/Ollama.app", "~/Applications/Ollama.app")
# What Ollama's own installers leave when they set the daemon to start by itself.
_AUTOSTART_FILES = (
    "/etc/systemd/system/*.wants/*ollama*.service",
    "~/.config/systemd/user/*.wants/*ollama.service",
    "~/Library/LaunchAgents/sh.brew.ollama.plist",
    "/Library/LaunchDaemons/sh.brew.ollama.plist",
    # Homebrew's earlier label.
    "~/Library/LaunchAgents/homebrew.mxcl.ollama.plist",
    "/Library/LaunchDaemons/homebrew.mxcl.ollama.plist",
)


def find_program(last_seen: str = "") -> str | None:
    """`ollama` on PATH, else where it was last seen, else where its installers put it."""
    usual = os.pathsep.join(str(Path(folder).expanduser()) for folder in _USUAL_FOLDERS)
    found = shutil.which("ollama") or shutil.which(last_seen) or shutil.which("ollama", path=usual)
    return found and str(Path(found).absolute())


def service_program(service: str) -> str:
    """The program of the daemon that Director runs, which cron's PATH may lack."""
    from director.host.services.status import status_of

    return next(iter(status_of(service).command), "")


def install_advice(platform: str = sys.platform) -> str:
    if platform == "darwin":
        return "Install it with `brew install ollama`, or get the app from https://ollama.com/download."
    return "Install it with `curl -fsSL https://ollama.com/install.sh | sh`, or your distribution's package."


def stored_manifest(address: Address, model: str) -> Path | None:
    """Where a daemon of this user's has the model on disk, which can be seen while it is down."""
    store = Path(os.environ.get("OLLAMA_MODELS") or Path.home() / ".ollama/models")
    name, _, tag = full_name(model).rpartition(":")
    parts = ["registry.ollama.ai", "library"][: max(2 - name.count("/"), 0)] + name.split("/")
    manifest = store.joinpath("manifests", *parts, tag)
    return manifest if address.is_loopback and manifest.is_file() else None


def total_memory() -> int:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def app_warning(address: Address) -> str | None:
    """Ollama's Mac app ends any other daemon that has its port, and opens at login."""
    app = next((path for name in _APPS if (path := Path(name).expanduser()).exists()), None)
    if not app or address.port != parse_host(DEFAULT_HOST).port:
        return None
    return (
        f"warning: {app} ends any other Ollama on its port whenever it opens, as it does at login. "
        "Open the app and apply again, to borrow its daemon, or use --set OLLAMA_HOST=127.0.0.1:11435."
    )


def memory_warning(address: Address, model: str, size: int) -> str | None:
    """A warning if this machine is to run the model, and can't hold it beside its context and the system."""
    memory = total_memory()
    if not address.is_loopback or size * 1.25 <= memory:
        return None
    return (
        f"warning: {model} is {size / 1e9:.0f} GB and this machine has {memory / 2**30:.0f} GB of memory, "
        "so it will run very slowly or not at all. Choose a smaller one, such as --set BASE_MODEL=qwen3:8b."
    )


def reboot_note(address: Address, service: str) -> str:
    """Whether the daemon comes back after a reboot. `service` is the name that Director would run it as."""
    from director.host.services.status import status_of

    if not address.is_loopback:
        return f"Ollama is at {address.host}: see to it that it starts there after a reboot."
    ours = status_of(service, any_owner=True)
    if ours.running and ours.starts_at != "never":
        return app_warning(address) or f"Ollama runs under {ours.mode}, and starts at {ours.starts_at}."
    if not ours.running:
        for pattern in _AUTOSTART_FILES:
            if found := next(Path("/").glob(str(Path(pattern).expanduser()).lstrip("/")), None):
                return f"Ollama starts by itself ({found})."
    way_out = (
        "Apply plans/inference.ollama.md with --set RUN_MODE=launchd or systemd."
        if ours.running
        else "Enable it where you installed it: `brew services start ollama`, "
        "`sudo systemctl enable ollama`, or the app's login item (which can't be seen from here)."
    )
    return f"warning: nothing is set to start Ollama after a reboot, and the agent needs it. {way_out}"
