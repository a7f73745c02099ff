"""A real `director serve`, and a client that follows its pages as a browser with no script would."""

import html
import re
import signal
from contextlib import closing, contextmanager

import httpx

from tests.engine.writing import PlanOnDisk, text_of
from tests.rigs.sandbox import wait_for


class Server:
    def __init__(self, box, *arguments):
        self.box = box
        self.process = box.start("director", "serve", "--no-open", *arguments)
        self.address = self.next_address()
        self.origin = self.address.partition("/?")[0]

    def next_address(self):
        """Each works once, and its use prints the next."""
        said = ""
        for line in self.process.stdout:
            said += line
            if "http://" in line:
                return line.strip()
        raise AssertionError(said)

    def take_address(self):
        address, self.address = self.address or self.next_address(), None
        return address

    def write(self, name, *parts):
        self.box.write(name, text_of(*parts))
        return PlanOnDisk(self.box, name)

    def stop(self):
        """Gives its exit code."""
        if self.process.returncode is None:
            self.process.send_signal(signal.SIGINT)
            said = self.process.communicate(timeout=60)[0]
            assert "Traceback" not in said, said
        return self.process.returncode


class Visitor:
    def __init__(self, server):
        self.http = httpx.Client(headers={"Origin": server.origin}, follow_redirects=True, trust_env=False)
        self.http.base_url = self.http.get(server.take_address()).url

    def get(self, screen, status=200, **query):
        return _checked(self.http.get(screen, params=query), status)

    def post(self, action, status=200, **form):
        return _checked(self.http.post(action, data=form), status)

    def start(self, plan, verb, inputs=None, **form):
        given = {f"input.{name}": value for name, value in (inputs or {}).items()}
        return self.post("start", plan=plan.name, verb=verb, **given, **form)

    def run(self, *order, **form):
        return self.end_of(self.start(*order, **form))

    def end_of(self, page):
        return self.once(page, lambda now: "data-live" not in now.text)

    def once(self, page, ready):
        """The same screen, loaded again until it is ready."""
        seen = [page]
        wait_for(lambda: ready(seen[-1]) or seen.append(self.http.get(page.url)), "the page to change")
        return seen[-1]

    def follow(self, page, label):
        link = re.search(rf'href="([^"]*)"[^>]*>{re.escape(label)}', page.text)
        assert link, words(page)
        return _checked(self.http.get(html.unescape(link[1])), 200)

    def submit(self, page, action, status=200, **form):
        hidden = re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)">', page.text)
        assert f'action="{action}"' in page.text, words(page)
        sent = self.post(action, status, **{name: html.unescape(value) for name, value in hidden} | form)
        return self.end_of(sent)


@contextmanager
def visiting(server):
    visitor = Visitor(server)
    with closing(visitor.http):
        yield visitor


def words(page):
    """What a page says, without its tags."""
    body = re.sub(r"(?s)<(head|style)>.*?</\1>|</?(?:code|strong)>", "", getattr(page, "text", page))
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


def _checked(response, status):
    assert response.status_code == status, words(response)
    return response
