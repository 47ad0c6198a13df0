"""Finds where addresses begin and end in plain text, among titles, bullets, quotes and brackets."""

import re
from itertools import accumulate

from artour_core.hypertext.file_types import media_type_for_name

ADDRESS = re.compile(r'https?://(?:(?![,;|、，；]https?://)[^\s"“”<>])+', re.IGNORECASE)
BARE_HOST = re.compile(r"(([\w-]+\.)+[\w-]{2,}(:\d+)?|[\w-]+:\d{2,5}|localhost)([/?#]|$)")
PLAINLY_BARE = re.compile(r"www\.|[a-z\d.-]+\.[a-z]{2,}/")
_BULLET = re.compile(r"^(\d{1,4}[.)]|[-*•])\s+(?=[^\s,;])")
_CLOSERS = {"[": "]", "'": "'", "‘": "’", "`": "`", "*": "*", "«": "»", "（": "）", "「": "」"}
# These follow a comma or a semicolon inside an address, and never begin a title.
_CELL_END = re.compile(r"[,;|](?![_+%/]|[\w-]+=)")


class Doubt(str):
    """An entry that could be read in two ways."""


def typed_addresses(text: str) -> list[str]:
    """What was typed where one address is expected. It may be several, or have a title after it."""
    words, found = [word.rstrip(",;") for word in text.split()], ADDRESS.findall(text)
    if len(words) < 2 and len(found) < 2:
        return [text]
    are_all_addresses = all(ADDRESS.fullmatch(word) or is_bare(word) for word in words)
    if found and not are_all_addresses and len(several := addresses_in(text)) > 1:
        return several
    # As in a browser's address bar, a search or a file's name may hold spaces.
    is_one = "?" in words[0] or (media_type_for_name(words[-1]) and re.search(r"[^/]/[^/.]+$", words[0]))
    if is_one and "\t" not in text and len(found) < 2 and not ADDRESS.match(words[-1]):
        return [text]
    if are_all_addresses:
        return words
    return [found[0].rstrip(",;:")] if found else [text]


def addresses_in_lines(lines: list[str]) -> list[tuple[int, str]]:
    """Whether a comma ends an address or belongs to it shows in the other lines."""
    numbered = [
        (number, line)
        for number, line in enumerate(lines, 1)
        if re.search(r'[^\s,;|"]', line) and not line.startswith(("#", "sep=", "```"))
    ]
    entries = [
        (number, line, entry)
        for number, line in numbered
        for entry in addresses_in(line) or [_first_word(line)]
    ]
    bare = [(line, entry) for _, line, entry in entries if line.startswith(entry) and ADDRESS.match(entry)]
    are_all_cut = all(_CELL_END.search(line, 0, len(entry) + 1) for line, entry in bare)
    is_table = are_all_cut and any(_has_title(line, entry) for line, entry in bare)
    found = []
    for number, line, entry in entries:
        if line.startswith(entry) and (end := _CELL_END.search(entry)):
            if is_table:
                entry = entry[: end.start()]
            elif _has_title(line, entry) or (are_all_cut and len(bare) > 1):
                entry = Doubt(entry)
        elif re.fullmatch(r"\S+/[^\s/.?]+( \S+)+", line) and line.startswith(entry) and _is_file_name(line):
            entry = Doubt(line)
        found.append((number, entry))
    return found


def _has_title(line: str, address: str) -> bool:
    """Whether what follows its first comma reads as another cell: a capital, a space, a quote or nothing."""
    end = _CELL_END.search(line, 0, len(address) + 1)
    rest = line[end.end() :] if end else "a"
    return not re.match(r"[a-z0-9.-]", rest) or bool(re.match(r"[a-z]+ \w|\d{4}-\d\d-\d\d", rest))


def addresses_in(line: str) -> list[str]:
    """A bullet or a title may come before each and a note after it, and quotes or brackets may be round it."""
    line = _BULLET.sub("", line) or line
    words = [word.strip('"') for word in re.split(r"[\s,;]+", line) if word]
    if is_bare(words[0]) and not ADDRESS.search(line):
        if all(map(is_bare, words)):
            return words
        first = words[0] if "/" not in words[0] else line.split()[0].strip('",;')
        return [first, *(each for _, each in _plainly_bare(line) if not each.startswith(words[0]))]
    placed = [(found.start(), _without_surroundings(found)) for found in ADDRESS.finditer(line)]
    cells = [cell.strip(' "') for cell in re.split(r"[\t,;|]", line)]
    if not placed and (bare := [*filter(is_bare, cells)]):
        return bare[:1]
    bare_ones = _plainly_bare(line)
    if all(ADDRESS.fullmatch(word) or (is_bare(word) and word.islower()) for word in line.split(" ")):
        bare_ones = [
            (found.start(), found[0].rstrip(",;")) for found in re.finditer(r"\S+", line) if is_bare(found[0])
        ]
    # A title may be the address's own host.
    placed += [(at, word) for at, word in bare_ones if not any(word in address for _, address in placed)]
    return [address for _, address in sorted(placed)]


def _plainly_bare(line: str) -> list[tuple[int, str]]:
    """Among other words, only "www." or a path tells an address with no scheme from a name such as Node.js."""
    rest = re.sub(rf"\[[^\]]*\](?=\()|(?i:{ADDRESS.pattern})", lambda found: " " * len(found[0]), line)
    words = [(found.start(), found[0].rstrip(".,;:!?")) for found in re.finditer(r'[^\s"<>()]+', rest)]
    return [(at, word) for at, word in words if PLAINLY_BARE.match(word) and is_bare(word)]


def _without_surroundings(found: re.Match[str]) -> str:
    """What stands before an address on its line shows which of its last characters belong to the line."""
    address, before = found[0].rstrip(",;"), found.string[: found.start()][-1:]
    if before in (",", ";", "|"):
        address = address.partition(before)[0]
    elif before in ("[", "(") and (label_end := re.search(r"\][(\[]" if before == "[" else r"\]\(", address)):
        address = address[: label_end.start()]
    elif before == "(":
        # The address may have brackets of its own, as many of an encyclopaedia do.
        depths = accumulate((each == "(") - (each == ")") for each in address)
        address = address[: next((at for at, depth in enumerate(depths) if depth < 0), None)]
    elif before in _CLOSERS:
        address = (address.rpartition(_CLOSERS[before])[0] or address).rstrip("*")
    elif before == " ":
        # It ends a sentence.
        address = address.removesuffix(".")
    if before in ("", " ", "\t") and found.string[found.end() :].startswith(" "):
        # It introduces a note.
        address = address.removesuffix(":")
    if before == " ":
        address = address.rstrip("!?")
    if address.rstrip(".,").endswith(")") and address.count(")") > address.count("("):
        address = address.rstrip(".,").removesuffix(")")
    return address.removesuffix("。")


def _first_word(line: str) -> str:
    return line.split()[0].rstrip(",;").strip('"')


def is_bare(word: str) -> bool:
    """Whether it is an address without its scheme. A number with a point in it is none."""
    found = BARE_HOST.match(word)
    return bool(found and " " not in word and not re.fullmatch(r"\d+\.\d+(\.\d+)?", found[1]))


def _is_file_name(line: str) -> bool:
    return bool(media_type_for_name(line.split()[-1])) and len(ADDRESS.findall(line)) == 1
