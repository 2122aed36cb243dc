"""Reads the Markdown pages: their examples, commands, links and anchors."""

import re
from typing import NamedTuple

from markdown_it import MarkdownIt

from tests.ship.files import ROOT


class Block(NamedTuple):
    language: str
    text: str
    place: str
    runs: bool
    """False after a comment `<!-- not run: why -->`."""


class Page:
    def __init__(self, path):
        self.path, self.name = path, str(path.relative_to(ROOT))
        self._tokens = MarkdownIt("commonmark").enable("table").parse(path.read_text())
        self._inline = [child for token in self._tokens for child in token.children or ()]

    def blocks(self, *languages):
        return [
            Block(token.info, token.content, f"{self.name}:{token.map[0] + 1}", "<!-- not run:" not in before.content)
            for before, token in zip(self._tokens, self._tokens[1:], strict=False)
            if token.type == "fence" and token.info in languages
        ]

    def command_lines(self):
        """Code in the text, and the lines of shell examples."""
        shell = "".join(block.text for block in self.blocks("sh", "bash", "shell", "console"))
        inline = [token.content for token in self._inline if token.type == "code_inline"]
        return inline + [re.sub(r"(^|\s)#.*", "", line) for line in shell.replace("\\\n", " ").splitlines()]

    def links(self):
        found = [token.attrs.get("href") or token.attrs.get("src") for token in self._inline]
        return [link for link in found if link and not re.match(r"\w+:", link)]

    def anchors(self):
        pairs = zip(self._tokens, self._tokens[1:], strict=False)
        headings = [text.content for opening, text in pairs if opening.type == "heading_open"]
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


PAGES = [Page(path) for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])]
