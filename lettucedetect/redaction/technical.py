"""Stretches of logs and source code that look like personal data, and are not."""

import re

_TIME = r"\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?: ?(?:Z|UTC|[+-]\d\d:?\d\d))?"
_DAY = r"(?:\d{4}[-/]\d\d[-/]\d\d[T ]{1,2}|[A-Z][a-z]{2} [ \d]\d )"
_VERSION = r"v?\d{1,4}(?:\.\d{1,5}){1,3}(?:[+~-][A-Za-z\d][A-Za-z\d.+~-]{0,30})?(?!\.?\d)"
_HASH = r"(?=\d{0,63}[a-f])[\da-f]{7,64}"
_IS = r"[\"']?(?: is| was| to)?[ :=#]{1,3}[\"']?"

# In each pattern, the group is the stretch, and the rest is what shows it to be harmless.
_HARMLESS = [
    # A slice, as in items[::2] or grid[:, 1::2]. An IPv6 address in brackets has longer or more groups.
    r"(?:[\w\])]\[|, ?)(-?[\da-f]{0,3}::-?[\da-f]{0,3})(?= ?[\],])",
    # A version that a word announces, a pinned requirement, a browser, or a build's suffix such as +deb12u1.
    rf"(?i:(?<![a-z])(?:versions?|ver\.?|release|build|firmware)){_IS}"
    rf"(?:from )?({_VERSION}(?: to {_VERSION})?)",
    rf"(?<![\w.-])(?![\w.-]{{0,40}}(?:ip|addr|host|src|dst))[a-z][\w.-]{{0,40}}[=<>~]=({_VERSION})",
    rf"\b(?:Chrome|Chromium|Edg|Firefox|Safari|OPR)/({_VERSION})",
    r"(?<![\w.+~-])(\d{1,8}(?:[.-]\d{1,5}){0,5}(?:[+~][a-z]{1,8}[\d.-]{0,10}(?:u\d{1,2})?){1,3})(?![\w@])",
    # A commit or a digest that a word announces. Bare hexadecimal may be a key, so the model judges it.
    rf"(?i:(?<![a-z])(?:commit(?:s|[ _]?(?:id|hash|sha))?|rev(?:ision)?|revert(?:ed)?|merged?"
    rf"|cherry-pick(?:ed)?|checkout|HEAD is now at|sha(?:1|256)?)){_IS}({_HASH}(?:\.\.\.?{_HASH})?)\b",
    # A migration's id, which is the time at which it was made.
    r"(?<![A-Za-z\d])(20\d\d[01]\d[0-3]\d[0-2]\d[0-5]\d[0-5]\d_{1,2}[A-Za-z][A-Za-z_]{0,80})",
    rf"(?i:migrat\w{{1,5}}|version){_IS}(20\d\d[01]\d[0-3]\d[0-2]\d[0-5]\d[0-5]\d)\b",
    # The time of a log's entry: at the start of a line that goes on, in an access log, or under its name.
    rf"(?m:^)(?:[A-Z]{{4,8}} {{1,4}})?(\[?{_DAY}{_TIME}\]?)(?=[ \t:,|]{{1,9}}\S)",
    rf"(\[\d\d/[A-Z][a-z]{{2}}/\d{{4}}:{_TIME}\])",
    rf"(?<![\w-])(?<!birth )(?:time|timestamp|ts|asctime){_IS}({_DAY}{_TIME})",
]
_PATTERNS = [re.compile(pattern) for pattern in _HARMLESS]


def harmless_stretches(text: str, key: str = "") -> list[tuple[int, int]]:
    """Find slices, versions, commits, migration ids and the times of log entries.

    Args:
        text: The text.
        key: The key that it stands under, which can announce it as a word before it would.
    """
    lead = f"{key}: " if key else ""
    stretches = []
    for pattern in _PATTERNS:
        stretches += [match.span(1) for match in pattern.finditer(text)]
        if lead:
            for match in pattern.finditer(lead + text[:200]):
                stretches.append((max(match.start(1) - len(lead), 0), match.end(1) - len(lead)))
    return stretches
