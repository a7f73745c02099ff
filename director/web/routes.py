"""The addresses. A GET shows a screen, or streams it as it changes. Only a POST acts."""

import time
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import anyio
from sse_starlette import EventSourceResponse
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from director.common.errors import DirectorError
from director.plan.diagnostics import Diagnostic, Refusal
from director.run.deployment import Deployment
from director.run.ports import Options
from director.schedule.folder import Folder
from director.web.jobs import TEST, VERBS, Job, Jobs, Order, Reply
from director.web.rendering import link
from director.web.screens import Page, Query, Screens

_INPUT = "input."
_SWITCHES = ("with_deps", "prune", "restart", "resume")
# A stream rests this many times as long as its screen took to draw, so that it never crowds out the runs.
_REST = 5


def application(folder: Folder, jobs: Jobs, root: str) -> Starlette:
    screens = Screens(folder, jobs)
    actions = _Actions(folder, screens, jobs)

    def shows(path: str, screen: Callable[[Query], Page], every: float = 1) -> Route:
        def draw(query: Query) -> tuple[Page, int]:
            try:
                return screen(query), 200
            except (DirectorError, OSError) as error:
                return screens.refusal(_as_refusal(error)), 404

        async def changes(query: Query) -> AsyncIterator[dict[str, str]]:
            sent = None
            while True:
                began = time.monotonic()
                page, _ = await run_in_threadpool(draw, query)
                if page != sent:
                    yield {"data": page.html}
                if not page.live or (jobs.closed and not jobs.running()):
                    return
                sent = page
                await anyio.sleep(max(every, (time.monotonic() - began) * _REST))

        async def endpoint(request: Request) -> Response:
            if request.headers.get("accept") == "text/event-stream":
                return EventSourceResponse(changes(request.query_params))
            page, status = await run_in_threadpool(draw, request.query_params)
            return HTMLResponse(page.html, status)

        return Route(path, endpoint)

    def does(path: str, action: Callable[[Query], Job]) -> Route:
        async def endpoint(request: Request) -> Response:
            form = dict(parse_qsl((await request.body()).decode(errors="replace")))
            try:
                if any("\0" in value for value in form.values()):
                    raise Refusal(Diagnostic("a value holds a NUL character", "Type it again."))
                job = await run_in_threadpool(action, form)
            except (DirectorError, OSError) as error:
                return HTMLResponse(screens.refusal(_as_refusal(error)).html, 400)
            return RedirectResponse(link("run", job=job.number), 303)

        return Route(path, endpoint, methods=["POST"])

    routes = [
        shows("/", screens.overview),
        shows("/plan", screens.plan),
        shows("/source", screens.source),
        shows("/run", screens.run, every=0.2),
        shows("/gate", screens.gate),
        shows("/history", screens.history),
        does("/start", actions.start),
        does("/again", actions.again),
        does("/reply", actions.reply),
        does("/cancel", actions.cancel),
    ]
    static = Mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    return Starlette(routes=[Mount(root, routes=[*routes, static])])


class _Actions:
    def __init__(self, folder: Folder, screens: Screens, jobs: Jobs) -> None:
        # A test makes an environment of its own.
        self._verbs = [*VERBS] if folder.env else [*VERBS, TEST]
        self._screens, self._jobs = screens, jobs

    def start(self, form: Query) -> Job:
        path, env = self._screens.subject(form)
        if (verb := form.get("verb", "")) not in self._verbs:
            raise Refusal(
                Diagnostic("there is no such verb here", f"The verbs are: {', '.join(self._verbs)}.")
            )
        declared = {question.name: question for question in Deployment(path, env).plan.inputs}
        given = {key.removeprefix(_INPUT): value for key, value in form.items() if key.startswith(_INPUT)}
        # On the command line any variable can be set, which would be a way to change what a block runs.
        for name in given.keys() - declared:
            fix = f"Its inputs are: {', '.join(declared) or 'none'}."
            raise Refusal(Diagnostic(f"{name} is no input of this plan", fix))
        secrets = {name: value for name, value in given.items() if declared[name].secret}
        sets = {name: value for name, value in given.items() if name not in secrets}
        applies = verb in ("dry run", "apply", "run")
        switches: dict[str, Any] = {name: applies and name in form for name in _SWITCHES}
        options = replace(_options(form, env), sets=sets, **switches)
        return self._jobs.start(Order(path, verb, options, secrets))

    def again(self, form: Query) -> Job:
        order = self._order(form)
        options = replace(order.options, resume="resume" in form)
        return self._jobs.start(replace(order, options=options, approved=form.get("approved", "")))

    def reply(self, form: Query) -> Job:
        path, env = self._screens.subject(form)
        granted = form.get("choice") == "approve"
        options = _options(form, env)
        if "asked" in form:
            options = replace(options, sets={form["asked"]: form.get("value", "").strip()})
        reply = Reply(path, options, form.get("step", ""), form.get("digest", ""), granted)
        return self._jobs.start(self._order(form) if granted and "job" in form else None, reply)

    def cancel(self, form: Query) -> Job:
        job = self._jobs.get(form.get("job", ""))
        job.cancel()
        return job

    def _order(self, form: Query) -> Order:
        job = self._jobs.get(form.get("job", ""))
        if not (order := job.order) or job.running:
            raise Refusal(Diagnostic("a later run has taken this one's place", "Go on from the plan's page."))
        # What it requires may have been edited since, to lie outside the folder.
        self._screens.subject({"plan": job.plan, "env": job.env})
        return order.again()


def _options(form: Query, env: str) -> Options:
    return Options(env=env, reason=form.get("reason", "").strip())


def _as_refusal(error: DirectorError | OSError) -> Refusal:
    return error if isinstance(error, Refusal) else Refusal(Diagnostic(str(error)))
