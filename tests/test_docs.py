import re
import shutil

import pytest
from markdown_it import MarkdownIt

from tests.rigs.sandbox import BIN, ROOT
from tests.rigs.sshd import Fleet

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def tokens_of(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


@pytest.mark.slow
def test_the_readmes_picture_is_what_happens(box):
    drawn = box.run(BIN / "python", ROOT / "scripts" / "picture.py").stdout
    assert drawn == (ROOT / "docs" / "run.svg").read_text()


@pytest.fixture
def walk_tutorial(box):
    shutil.copy(ROOT / "docs" / "tutorial.md", box.cwd)
    return lambda *flags: box.run("director", "walk", "tutorial.md", "--yes", *flags)


@pytest.mark.slow
def test_the_tutorial_works_on_one_machine(walk_tutorial, box):
    walked = walk_tutorial("--skip", "Run it on a fleet")
    assert "warning" not in walked.output
    assert box.read("director-tutorial/announcements") == "The site now says welcome\n"
    assert [path.name for path in box.cwd.glob("director-tutorial/site-*")] == ["site-staging"]


@pytest.mark.real
def test_the_tutorial_works_on_a_fleet(walk_tutorial, box):
    with Fleet(2) as fleet:
        box.env["DIRECTOR_SSH"] = fleet.ssh
        walked = walk_tutorial("--set", "your-hosts=h1 h2")
        assert "2 of 2 PASS" in walked.stdout and "warning" not in walked.output
        assert not any((fleet.home(host) / "director-tutorial.txt").exists() for host in fleet.hosts)


def anchors_of(page):
    tokens = tokens_of(page)
    titles = [tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links_of(page):
    links = (
        child.attrs["href"]
        for token in tokens_of(page)
        for child in token.children or ()
        if child.type == "link_open"
    )
    return [link.partition("#") for link in links if "://" not in link]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, _, anchor in links_of(page):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


def test_the_readme_leads_to_every_page():
    """A folder of pages has a README of its own that lists them, or is linked as a folder."""
    indexes = [page for page in PAGES if page.name == "README.md"]
    listed = {(index.parent / path).resolve() for index in indexes for path, _, _ in links_of(index)}
    assert [page for page in PAGES[1:] if not {page, page.parent} & listed] == []
