"""markdown-it-py, an independent reader of CommonMark, must find the same blocks on the same lines."""

import random

from markdown_it import MarkdownIt

from director.plan.commonmark import parse_blocks

PIECES = [
    "## 1. Step 🟢",
    "### MODE=a ##",
    "Title\n=====",
    "Expected: `x`\n---",
    "Some prose\nthat goes on.",
    "```bash verify\ntest -e a\n\n  # indented\n```",
    "~~~sh\ncat <<-E\n\t\ttabbed\nE\n~~~",
    "````markdown\n```bash\ninner\n```\n````",
    "```bash\nnever closed",
    "```",
    "<!-- a comment\n## 2. Hidden\n-->",
    "    indented code",
    "***",
    "| a | b |\n|-|-|",
    "``` not `a` fence",
    "2. second",
    "-",
    "",
]
# What opens a container's first line, and its later ones.
CONTAINERS = [("> ", "> "), ("- ", "  "), ("1. ", "   "), ("10)  ", "     "), ("* ", "    ")]
KINDS = {"heading_open": "heading", "paragraph_open": "paragraph", "fence": "fence", "html_block": "html"}
SECOND = MarkdownIt("commonmark")


def generate(rng, depth=0):
    lines = []
    for _ in range(rng.randint(1, 3 if depth else 6)):
        if depth < 3 and rng.random() < 0.3:
            first, later = rng.choice(CONTAINERS)
            inner = generate(rng, depth + 1)
            # Now and then a writer forgets the prefix.
            forgotten = [line[:1].isalpha() and rng.random() < 0.1 for line in inner]
            lines += [
                first + inner[0],
                *(later * (not forgotten[at]) + inner[at] for at in range(1, len(inner))),
            ]
        else:
            lines += rng.choice(PIECES).split("\n")
        lines += [""] * (rng.random() < 0.6)
    return lines


def comparable(kind, line, text, depth):
    # The two differ on how much of a tab a container's indent uses up.
    text = [row.strip() for row in text.strip().split("\n")] if kind != "fence" or "tabbed" in text else text
    return kind, line, text, depth


def by_mistune(lines):
    tokens = []
    parse_blocks(lines, 1, tokens.append)
    return [
        comparable(token.kind, token.line, token.text, token.quotes + token.items)
        for token in tokens
        if token.kind != "indented"
    ]


def by_markdown_it(lines):
    found, depth, tokens = [], 0, SECOND.parse("\n".join(lines) + "\n")
    for index, token in enumerate(tokens):
        depth += token.nesting if token.type.startswith(("blockquote", "list_item")) else 0
        if token.type in KINDS:
            text = tokens[index + 1].content if token.nesting else token.content
            found.append(comparable(KINDS[token.type], token.map[0] + 1, text, depth))
    return found


def test_the_two_readers_agree_on_generated_documents():
    rng = random.Random(1)
    for _ in range(1000):
        lines = generate(rng)
        assert by_mistune(lines) == by_markdown_it(lines), "\n".join(lines)


def test_a_fence_in_a_list_keeps_its_tabs_and_blank_lines():
    tokens = []
    parse_blocks(["1. Make:", "   ```make", "   all:", "   \techo", "     ", "   ```"], 1, tokens.append)
    assert (tokens[1].text, tokens[1].line, tokens[1].end) == ("all:\n\techo\n  \n", 2, 6)
