"""Runbooks from `runbooks/*.md` in an evidence folder."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from adapters.source import Query
from adapters.transport.folder import FolderSource
from rules.assess.runbooks import Runbooks, RunbookSection, applies_to, is_about
from rules.domain.results import Available

_MOST_BYTES = 1_000_000
_MOST_SECTIONS = 100
_LONGEST_HEADING = 300
_TEXT_LENGTH = 1200


class RunbookFiles(FolderSource[Runbooks]):
    """The sections of the service's own runbooks and of the general ones."""

    def files(self) -> list[Path]:
        return sorted(path for path in (self.folder / "runbooks").glob("*.[mM][dD]") if path.is_file())

    def read_files(self, query: Query) -> Available[Runbooks]:
        paths = self.files()
        large = [path for path in paths if path.stat().st_size > _MOST_BYTES]
        texts = {p.name: p.read_text(encoding="utf-8-sig", errors="replace") for p in paths if p not in large}
        seen = runbooks_from(texts, query)
        gaps = [f"runbooks/{path.name} is over 1 MB and was not read; split it" for path in large[:3]]
        return replace(seen, gap="; ".join(filter(None, [*gaps, seen.gap])), query="runbooks/*.md")


def runbooks_from(texts: dict[str, str], query: Query) -> Available[Runbooks]:
    """From Markdown by file name."""
    sections = [
        one for name in texts for one in _sections(name, texts[name]) if applies_to(one, query.service)
    ]
    sections.sort(key=lambda section: not is_about(section, query.service))
    kept = tuple(_shortened(section, query.redact) for section in sections[:_MOST_SECTIONS])
    cut = len(kept) < len(sections)
    return Available(
        kept, gap=f"only the first {len(kept)} of {len(sections)} sections were kept" if cut else ""
    )


def _sections(name: str, markdown: str) -> Iterator[RunbookSection]:
    document = ""
    for title, lines in _split(markdown):
        document = document or title
        if text := "\n".join(lines).strip():
            yield RunbookSection(f"runbooks/{name}", title, text, document)


def _split(markdown: str) -> list[tuple[str, list[str]]]:
    """Each heading with the lines under it. In a code block, `# ...` is a comment and no heading."""
    parts: list[tuple[str, list[str]]] = [("", [])]
    fenced = False
    for line in markdown.splitlines():
        fenced ^= line.lstrip().startswith(("```", "~~~"))
        if not fenced and len(line) <= _LONGEST_HEADING and re.match(r" {0,3}#{1,6}\s", line):
            parts.append((line.strip("# \t"), []))
        else:
            parts[-1][1].append(line)
    return parts


def _shortened(section: RunbookSection, redact: Callable[[str], str]) -> RunbookSection:
    title, text = redact(section.title), redact(section.text)
    anchor = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
    return replace(
        section,
        place=f"{section.place}#{anchor}" if anchor else section.place,
        title=title,
        text=text if len(text) <= _TEXT_LENGTH else f"{text[: _TEXT_LENGTH - 1]}…",
        document=redact(section.document),
    )
