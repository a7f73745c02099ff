"""The values that a step sees: binding them to its attempt and its thing, and telling what has changed."""

import copy
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from director.common.secret_shapes import hide_secrets, is_credential_name
from director.common.text import digest
from director.plan.flow import FROM_BASH
from director.plan.model import Role, StepKind
from director.plan.script import VOLATILE
from director.run.context import Site
from director.run.fingerprints import slow_digest
from director.run.values import MAX_VALUE, is_text
from director.run.vault import is_reference
from director.shell.state import Kind
from director.state import events as ev
from director.state.bookkeeping import as_fields
from director.state.model import Scope

# These choose the account, cluster or server that a command talks to.
SELECTORS = frozenset(
    """AWS_PROFILE AWS_DEFAULT_PROFILE AWS_REGION AWS_DEFAULT_REGION AWS_ENDPOINT_URL AWS_CONFIG_FILE
    CLOUDSDK_CORE_PROJECT CLOUDSDK_ACTIVE_CONFIG_NAME CLOUDSDK_CONFIG GOOGLE_CLOUD_PROJECT GOOGLE_PROJECT
    AZURE_SUBSCRIPTION_ID ARM_SUBSCRIPTION_ID AZURE_CONFIG_DIR OS_CLOUD HCLOUD_CONTEXT DIGITALOCEAN_CONTEXT
    KUBECONFIG HELM_KUBECONTEXT HELM_NAMESPACE DOCKER_HOST DOCKER_CONTEXT CONTAINER_HOST COMPOSE_PROJECT_NAME
    PGHOST PGHOSTADDR PGPORT PGDATABASE PGSERVICE MYSQL_HOST MYSQL_TCP_PORT DATABASE_URL REDIS_URL
    VAULT_ADDR VAULT_NAMESPACE CONSUL_HTTP_ADDR NOMAD_ADDR TF_WORKSPACE GH_HOST GH_REPO OLLAMA_HOST
    LIBVIRT_DEFAULT_URI RESTIC_REPOSITORY BORG_REPO""".split()  # noqa: SIM905
)
# Stands among the changed names for the folder that step 0 ends in.
FOLDER = "the folder"

# These belong to the place, or say only where programs are.
_AMBIENT = re.compile(r"PATH|HOME|USER|LOGNAME|TMPDIR|TERM|LANG|DIRECTOR_\w+")
_SECRET_WORD = re.compile(r"(?i)token|passw|secret|key|auth|cred|rand|pwgen|vault|\bpass\b|\bpw\b|\bop read")
_OPAQUE = re.compile(r"(?<![A-Za-z0-9+=])(?=\d*[A-Za-z])(?=[A-Za-z]*\d)[A-Za-z0-9+=]{20}")
_PLAN_FOLDER, _HOME = "‹folder›", "‹home›"


class Changes(NamedTuple):
    """How today's scope differs from an earlier one, by name. A function's is `name()`."""

    # What may make a block act on something else.
    moved: frozenset[str] = frozenset()
    # Secrets, and the password in an address.
    rotated: frozenset[str] = frozenset()


class Scopes:
    """Today's scope, as step 0 and the recorded values left it."""

    def __init__(self, home: Site) -> None:
        self._home, self._run = home, home.run
        self.entries, self._folder = home.shell.definitions(), home.shell.folder
        self._changes: dict[str, Changes] = {}
        self._key = ""
        self._own: Mapping[str, str] = {}
        self._on_hosts: dict[tuple[tuple[str, str], ...], Scopes] = {}
        inputs = self._run.inputs
        given = inputs.values | {n: v for n, v in inputs.overrides.items() if n in self._run.flow.step_zero}
        self._secrets = inputs.secrets | {
            n: given[n] for n in inputs.private & given.keys() if is_credential_name(n)
        }
        self.inputs = {name: value for name, value in given.items() if name not in self._secrets}

    def on_host(self, own: Mapping[str, str]) -> "Scopes":
        """The same, under a host's own variables."""
        if not own:
            return self
        if (name := tuple(own.items())) not in self._on_hosts:
            scopes = copy.copy(self)
            scopes._own, scopes._key, scopes._changes = own, "", {}
            self._on_hosts[name] = scopes
        return self._on_hosts[name]

    @property
    def key(self) -> str:
        """Today's scope, which is put on record by asking."""
        with self._run.progress.lock:
            if not self._key:
                scope = self._to_store()
                self._key = digest(as_fields(scope), 10)
                if self._key not in self._run.state.scopes:
                    self._home.emit(ev.ScopeBound(self._key, as_fields(scope)))
        return self._key

    def changes(self, key: str) -> Changes:
        if key == self._key or key not in self._run.state.scopes:
            return Changes()
        if key not in self._changes:
            self._changes[key] = self._compare(self._run.state.scopes[key])
        return self._changes[key]

    def is_exported(self, name: str) -> bool:
        if name in self._run.plan.host_columns:
            return True
        entry = self.entries.get((Kind.VARIABLE, name))
        return "x" in entry.flags if entry else name in SELECTORS or name in self._run.ports.environ

    def might_be_secret(self, name: str, value: str) -> bool:
        """Of a value that came from a command or from the environment, and that nothing says is one."""
        flow = self._run.flow
        if name in flow.given or name in flow.recorded_by or not self._is_from_outside(name):
            return False
        return looks_secret(" ".join(map(flow.assignment, sorted(flow.through_step_zero([name])))), value)

    def store(self, name: str, value: str, *, secret: bool = False, earlier: Iterable[str] = ()) -> str:
        """A value's text for the record, the same wherever the plan's folder is."""
        run = self._run
        if not (secret or run.masker.mask(value) != value):
            return self.portable(value)
        same = next((text for text in earlier if is_reference(text) and run.vault.read(text) == value), None)
        return run.vault.keep(name, value, same, mask=run.masker.mask(value) != value)

    def read(self, text: str, folder: str = "") -> str | None:
        """None if it is in a secret store that this is not."""
        value = self._run.vault.read(text)
        if value is None or "‹" not in value:
            return value
        return value.replace(_PLAN_FOLDER, folder or self._run.deployment.folder).replace(
            _HOME, self._user_home
        )

    def portable(self, value: str) -> str:
        for path, mark in ((self._run.deployment.folder, _PLAN_FOLDER), (self._user_home, _HOME)):
            if len(path) > 1 and path in value:
                value = re.sub(rf"(?<![\w.]){re.escape(path)}(?![\w.-])", mark, value)
        return value

    def hidden_digest(self, value: str) -> str:
        return slow_digest(self.portable(self._run.masker.mask(value)), self._run.state.plan_id)[:8]

    @cached_property
    def selectors(self) -> dict[str, str]:
        """Those that the plan leaves to the environment."""
        environ, variables = self._run.ports.environ, self._run.deployment.variables
        return {name: environ[name] for name in sorted(SELECTORS - variables) if environ.get(name)}

    @cached_property
    def functions(self) -> dict[str, str]:
        """As step 0 wrote them, since each version of bash prints them in its own way."""
        zero, flow = self._run.plan.variables, self._run.flow
        ran = [block for block in (zero.blocks if zero else ()) if block in self._home.ran]
        written = {name: body.definition for block in ran for name, body in block.script.functions.items()}
        called = flow.called(block for step in self._run.plan.steps for block in step.blocks) | flow.called(
            flow.undo_blocks
        )
        exported = {
            name for (kind, name), entry in self.entries.items() if kind is Kind.FUNCTION and entry.flags
        }
        return {name: text for name, text in written.items() if name in called or name in exported}

    @cached_property
    def _user_home(self) -> str:
        return self._run.ports.environ.get("HOME", "")

    def _to_store(self) -> Scope:
        run, flow, values = self._run, self._run.flow, self._home.baseline

        def earlier(name: str) -> Iterator[str]:
            yield run.stored_input(name) or ""
            for scope in list(run.state.scopes.values()):
                yield from (it.get(name, "") for it in (scope.inputs, scope.variables, scope.selectors or {}))

        def stored(name: str, value: str, *, secret: bool = False) -> str:
            return self.store(name, value, secret=secret, earlier=earlier(name))

        undos_read = flow.reads(flow.undo_blocks)
        probes_read = flow.reads(
            b for step in run.plan.steps for b in step.blocks if b.role is not Role.ACTION
        )
        spelt = "\0".join(values.get(name, "") for name in undos_read if self.is_bound(name))
        undos_read |= {it for it in flow.through_step_zero(undos_read) if values.get(it, "\0\0") in spelt}
        variables, flags, hidden = {}, {}, {}
        for name in sorted(filter(self.is_bound, flow.step_zero | undos_read)):
            value, outside = values[name], self._is_from_outside(name)
            needed = name in undos_read or name in SELECTORS or flow.is_volatile(name)
            fit = len(value) <= MAX_VALUE and is_text(value) and run.masker.mask(value) == value
            if fit and (needed or not outside):
                variables[name] = stored(name, value, secret=self.might_be_secret(name, value))
                entry = self.entries.get((Kind.VARIABLE, name))
                flags[name] = entry.flags if entry else "x"
            elif needed or name in probes_read or self.is_exported(name):
                hidden[name] = self.hidden_digest(value)
        return Scope(
            {
                name: stored(name, value, secret=name in run.inputs.private)
                for name, value in self.inputs.items()
            },
            variables,
            {name: letters for name, letters in flags.items() if letters},
            self.functions,
            {name: stored(name, value) for name, value in self.selectors.items()},
            self.portable(self._folder),
            hidden,
            {name: self._secret_digest(name) for name in sorted(self._secrets)},
            {name: stored(name, value) for name, value in self._own.items()},
        )

    def is_bound(self, name: str) -> bool:
        """Inputs are bound apart, secrets by their names, and what a step assigns with its thing."""
        run, value = self._run, self._home.baseline.get(name)
        if value is None or name in run.inputs.given or is_credential_name(name):
            return False
        if _is_ambient(name):
            return False
        if any(step.kind is StepKind.NUMBERED for step, _ in run.flow.setters.get(name, ())):
            return name in run.flow.step_zero and name not in run.flow.recorded_by
        # `ID=$(look-up)` is empty until a step has made its thing.
        return bool(value) or VOLATILE not in run.flow.through_step_zero([name])

    def _is_from_outside(self, name: str) -> bool:
        run = self._run
        sources = run.flow.through_step_zero([name]) - run.flow.given - SELECTORS
        return any(it == VOLATILE or (it in run.ports.environ and not _is_ambient(it)) for it in sources)

    def _secret_digest(self, name: str) -> str:
        return slow_digest(self._secrets[name], self._run.state.plan_id)[:6]

    def _compare(self, old: Scope) -> Changes:
        values, moved, rotated = {**self._home.baseline, **self._own}, set[str](), set[str]()
        # A new column changes nothing for a plan that doesn't name it.
        before = dict.fromkeys(self._own.keys() & self._run.flow.named, "")
        before |= {**old.inputs, **old.variables, **old.host}
        pairs = [(name, text, values.get(name, "")) for name, text in before.items()]
        if old.selectors is not None:
            names = (old.selectors.keys() | self.selectors.keys()) - self._run.deployment.variables
            pairs += [(name, old.selectors.get(name, ""), self.selectors.get(name, "")) for name in names]
        pairs += [(FOLDER, old.folder, self._folder)] if old.folder else []
        for name, text, now in pairs:
            then = self.read(text)
            if then != now:
                (rotated if then and is_rotation(then, now) else moved).add(name)
        moved.update(hidden_changes(self, old, self._home.baseline) - old.host.keys())
        moved.update(f"{name}()" for name, text in old.functions.items() if self.functions.get(name) != text)
        known = old.secrets.keys() & self._secrets.keys()
        rotated.update(name for name in known if self._secret_digest(name) != old.secrets[name])
        return Changes(frozenset(moved), frozenset(rotated))


def hidden_changes(scopes: Scopes, old: Scope, values: Mapping[str, str]) -> set[str]:
    return {name for name, then in old.hidden.items() if scopes.hidden_digest(values.get(name, "")) != then}


def is_rotation(then: str, now: str) -> bool:
    """A URL's password may change, but not its host."""
    return hide_secrets(then) == hide_secrets(now)


def looks_secret(command: str, output: str) -> bool:
    return bool(_SECRET_WORD.search(command) or _OPAQUE.search(output))


def _is_ambient(name: str) -> bool:
    return bool(_AMBIENT.fullmatch(name) or FROM_BASH.fullmatch(name))
