"""The manual is held to the commands, the calls and the files that it names."""

import inspect
import re
from pathlib import Path

import click
import pytest

from artour.cli import artour
from csi.api.calls import CREW_GROUPS, GROUPS

ROOT = Path(__file__).parents[2]
PAGES = {path: path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
CALLS = {
    group: [name for name, _ in inspect.getmembers(calls, inspect.iscoroutinefunction) if name[0] != "_"]
    for group, calls in (GROUPS | CREW_GROUPS).items()
}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)


def code_in(text):
    """Spans of code, and the lines of fenced and indented blocks."""
    parts = text.split("```")
    prose = "".join(parts[::2])
    lines = "".join(parts[1::2]).splitlines() + re.findall(r"(?m)^ {4}(.+)", prose)
    spans = re.findall(r"(?s)(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)", prose)
    return lines + [" ".join(span.split()) for _, span in spans]


def commands(command=artour, path=()):
    yield path, command
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, (*path, name))


def flags_of(command):
    return {"--help", *(flag for each in command.params for flag in (*each.opts, *each.secondary_opts))}


def is_command_line(line):
    command, words = artour, line.partition(" #")[0].split()
    while isinstance(command, click.Group) and words and re.fullmatch(r"[a-z][a-z-]*", words[0]):
        if not (command := command.commands.get(words.pop(0))):
            return False
    flags = set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", " ".join(words)))
    return flags <= flags_of(artour.commands["csi"] if command is artour else command) | flags_of(command)


def anchors_in(path):
    headings = re.findall(r"(?m)^#+ (.+)", path.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_its_command_lines_exist(page):
    lines = (
        re.match(r"(?:artour|\./run) (?!test|lint|bench|bundle)(.+)", code) for code in code_in(PAGES[page])
    )
    assert [line[0] for line in lines if line and not is_command_line(line[1])] == []


@each_page
def test_its_links_lead_somewhere(page):
    def is_there(link):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        return target.exists() and (not anchor or anchor in anchors_in(target))

    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", PAGES[page])
    assert [link for link in links if not is_there(link)] == []


@each_page
def test_its_source_files_exist(page):
    files = [
        span for span in code_in(PAGES[page]) if re.fullmatch(r"[a-z_]+/[a-z_/]+\.(py|html|js|toml)", span)
    ]
    assert [file for file in files if not (ROOT / file).exists()] == []


def test_every_command_and_flag_is_in_the_manual():
    def bare(word):
        """A flag may stand there as its opposite, or as the term that it sets."""
        return word.removeprefix("--").removeprefix("no-").replace("_", "-")

    code = " ".join(each for text in PAGES.values() for each in code_in(text))
    known = {"help", "version", *map(bare, re.findall(r"[a-z_-]+", code))}
    names = [(*path, flag) for path, command in commands() for flag in flags_of(command) if flag[:2] == "--"]
    assert [name for name in names if not known.issuperset(map(bare, name))] == []


def test_the_api_page_leads_to_every_call():
    api = PAGES[ROOT / "docs/api.md"]

    def pages_for(group):
        linked = re.findall(rf"(?m)^\|.*`{group}`.*\]\(([a-z]+\.md)", api)
        return api + "".join(PAGES[ROOT / "docs" / name] for name in linked)

    assert [
        f"{group}.{verb}"
        for group, verbs in CALLS.items()
        for verb in verbs
        if not re.search(rf"`({group}\.)?{verb}\(|`{group}\.{verb}`", pages_for(group))
    ] == []


def test_the_readme_leads_to_every_page():
    readme = PAGES[ROOT / "README.md"]
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []
