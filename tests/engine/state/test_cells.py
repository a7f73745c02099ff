import mistune
import pytest

from director.state.cells import read_cell, write_cell


@pytest.mark.parametrize(
    ("text", "url"),
    [
        ("http://a.test/~me/_x_?q=$1&r[]=2", "http://a.test/~me/_x_?q=$1&amp;r%5B%5D=2"),
        ("see *https://a.test/b*.", "https://a.test/b"),
        ("<https://a.test/b>", "https://a.test/b"),
        ("`a` https://a.test/~b|c", "https://a.test/~b"),
    ],
)
def test_a_url_links_with_no_escape_in_it(text, url):
    cell = write_cell(text)
    assert f'href="{url}"' in mistune.html(cell)
    assert read_cell(cell) == text


def test_a_plain_url_stays_bare_and_an_escaped_one_still_reads():
    assert write_cell("at http://a.test/b_c") == "at http://a.test/b_c"
    assert read_cell(r"http://a.test/\~me") == "http://a.test/~me"
