"""The check table as one run fills it."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property

from director.plan.model import Plan
from director.state import events as ev
from director.state.cells import row_name
from director.state.fold import Fold
from director.state.keys import item_of, site_key
from director.state.model import BLANK, Check, Verdict

_RANK: dict[str, int] = {verdict: rank for rank, verdict in enumerate(Verdict)}
_SAID = {Verdict.FAIL: "failed", Verdict.MANUAL: "to confirm", Verdict.UNCHECKED: "not checked"}


def row_names(plans: Iterable[Plan]) -> list[str]:
    """Every row that a step of these plans may fill."""
    steps = [step for plan in plans for step in plan.all_steps]
    named = (name for step in steps for record in step.records for name in record.rows)
    return list(dict.fromkeys([*named, *(step.title for step in steps)]))


class Table:
    def __init__(self, plan: Plan, fold: Fold, emit: Callable[[ev.Event, str], None]) -> None:
        self._plan, self._fold, self._emit = plan, fold, emit
        # This run's results, by the name in the table and the host.
        self._results: dict[tuple[str, str], str] = {}
        # In a call under a list, its items. Its results stand under them, as a host's do under the host.
        self._within = ""
        # By row and such a call, the keys that its sum would be over, and whether this run checked each.
        self._sums: dict[tuple[str, str], dict[str, bool]] = {}

    def within(self, used: Plan, item: str) -> "Table":
        table = Table(used, self._fold, self._emit)
        table._results, table._sums = self._results, self._sums
        table._within = self._key(site_key("", item))
        return table

    @property
    def has_pass(self) -> bool:
        return Verdict.PASS in self._results.values()

    def get(self, name: str, host: str = "") -> Check | None:
        """A row whose name adds a parenthesis will do, unless the plan names that row itself."""
        row = self._fold.row(name)
        if row and row.name != row_name(name) and row.name in self._named:
            row = self._fold.row(name, exact=True)
        if row and (key := self._key(host)):
            seen = self._fold.state.host_checks.get(row.name, {}).get(key, [])
            return Check(row.name, row.expected, *seen)
        return row

    def set(self, step: str, check: Check, host: str = "", digest: str = "") -> None:
        """Two steps may fill one row, and then the worse result stands."""
        row = self.get(check.name)
        key = row.name if row else row_name(check.name), self._key(host)
        if _RANK[check.result] >= _RANK[self._results.get(key, BLANK)]:
            self._results[key] = check.result
            self._emit(ev.Checked(step, *check, row is None, digest, within=self._within), key[1])

    def clear(self, step: str, name: str, host: str = "", *, overruling: bool = False) -> None:
        """`overruling` clears even a result of this run."""
        if (row := self.get(name, host)) and row.result != BLANK:
            if overruling:
                self._results.pop((row.name, self._key(host)), None)
            self.set(step, Check(name, ""), host)

    def clear_all_but(self, filled: Collection[str]) -> None:
        """A result from a branch that no longer applies would read as current."""
        kept = {row.name for name in filled if (row := self.get(name))}
        for step in self._plan.steps:
            for name in (step.title, *(name for record in step.records for name in record.rows)):
                if name not in filled and (row := self.get(name)) and row.name not in kept:
                    keys = [
                        it
                        for it in self._fold.state.host_checks.get(row.name, ())
                        if it.endswith(self._within)
                    ]
                    for host in ("", *(key.removesuffix(self._within).rstrip() for key in keys)):
                        self.clear(step.id, name, host)

    def sum_up(self, step: str, name: str, hosts: Sequence[str], taken: Collection[str]) -> None:
        """Fill a row from its hosts' results. Those outside `taken` weren't checked by this run."""
        if self._within:
            own = self._sums.setdefault((name, self._within), {})
            own |= {self._key(host): host in taken for host in hosts}
            return
        row = self.get(name)
        if not row:
            return
        by_result: dict[str, list[str]] = {}
        for host in hosts:
            seen = self.get(name, host) if host in taken else None
            by_result.setdefault(seen.result if seen else BLANK, []).append(host)
        parts = [f"{len(by_result.get(Verdict.PASS, ()))} of {len(hosts)} PASS"]
        parts += [
            f"{word}: {', '.join(by_result[result])}" for result, word in _SAID.items() if result in by_result
        ]
        result = next((result for result in _SAID if result in by_result), Verdict.PASS)
        self._emit(ev.Checked(step, name, row.expected, "; ".join(parts), result, hosts=list(hosts)), "")

    def sum_up_calls(
        self, step: str, name: str, items: Sequence[str], entered: Collection[str], complete: Collection[str]
    ) -> None:
        """Fill a used plan's row from its calls. One that has ended without filling it has no such check."""
        row, earlier = self.get(name), dict[str, list[str]]()
        if row and not self._within:
            for key in self._fold.state.host_checks.get(row.name, ()):
                earlier.setdefault(item_of(key), []).append(key)
        keys: dict[str, bool] = {}
        for item in items:
            call = self._key(site_key("", item))
            if (name, call) in self._sums:
                keys |= self._sums[name, call]
            elif item not in complete:
                keys |= {key: key == call and item in entered for key in earlier.get(item, [call])}
            elif (seen := self.get(name, site_key("", item))) and seen.result != BLANK:
                keys[call] = True
            else:
                # The command may have left the step out.
                results = self._fold.state.host_checks.get(row.name, {}) if row else {}
                keys |= {key: False for key in earlier.get(item, ()) if results[key][1] != BLANK}
        if self._within:
            self._sums[name, self._within] = keys
        elif keys:
            self.sum_up(step, name, list(keys), {key for key in keys if keys[key]})
        else:
            self.clear(step, name)

    def _key(self, host: str) -> str:
        return f"{host} {self._within}".strip() if self._within else host

    @cached_property
    def _named(self) -> frozenset[str]:
        return frozenset(map(row_name, row_names([self._plan])))
