"""Values that follow a sensitive name inside a text, as in ``password=hunter2`` or ``Last name: Field``."""

import re
from collections.abc import Iterator

from lettucedetect.redaction.characters import UNSPACED
from lettucedetect.redaction.keys import SensitiveKeys
from lettucedetect.redaction.results import Place

_SIGN = re.compile(
    r"""
      (?<![=!<>:]) (?P<sign> =>|:=|=(?!=)|:(?![:/]) ) (?:\*\*(?=[ ]+[^*\s]))? [ \t]{0,40}
    | (?<![\w-]) --(?P<flag>[\w-]{2,40}) [ ] (?!-)
    | < (?P<tag>[\w:-]{2,40}) (?:[ ][^<>\n]{0,200})? > (?: \s{0,80} <!\[CDATA\[ | (?=[^<]{0,2000}+</) \s*+ )
    """,
    re.VERBOSE,
)
_MAX_NAME_CHARS = 60
_NAME = re.compile(r"(?<![\w.#-])(?:[\w.#'’-]+ ){0,3}[\w.#-]+(?= ?(?:\\?[\"'`]|\*\*)?\]?[ \t]*\Z)")
_QUOTED = re.compile(
    r"""[bfru]?(?P<quote>\\?["'`])(?P<value>(?:\\.|[^\n])*?)(?:(?P=quote)|$)""", re.MULTILINE
)
_ELEMENT = re.compile(r"[^<]*[^<\s]")
_CDATA = re.compile(r"(?:(?!\]\]>).)*", re.DOTALL)
_COOKIES = re.compile(r"[\w.-]+=[^\s;]*(?:; [\w.-]+=[^\s;]*)+")
# A list of strings and a date, as Python prints them.
_PRINTED = re.compile(r"""\[(?:'[^'\n]*'(?:, )?)++\]|(?:datetime\.)?date(?:time)?\([\d, ]+\)""")
_OPENS_A_BLOCK = re.compile(r"(?:[|>][+-]?)?[ \t]*\r?\n")
_BLOCK_LINE = re.compile(r"(?P<indent>[ \t]*)(?P<dash>- )?(?P<value>[^\r\n]*)\r?\n?")
_LINE = re.compile(r"[^\r\n]*")

# A secret may hold any punctuation, so it ends only where another field or sentence plainly begins.
_SECRET = re.compile(
    rf"(?:(?i:bearer|basic|token) +)?(?:(?![&,;](?:[\w.-]{{1,40}}=|\s|$|[{UNSPACED}])|[。、])\S)+"
)
_NUMBERS = re.compile(
    r"(?:[A-Z]{1,3} )?[\w+(./-]{0,20}\d[\w)./-]*(?: (?:[\w(-]{0,4}\d[\w)./-]*+|[A-Z]{1,4}\b)(?![=:]))*"
)
_CAPITALISED = r"[^\W_a-z][\w'’-]*+(?![=:])"
_PARTICLES = r"(?:(?:van|von|de[rnl]?|da|di|la|le|al|bin|ten|of) ){0,2}"
_WORDS = re.compile(rf"{_PARTICLES}\w[\w'’./-]*(?:,? {_PARTICLES}{_CAPITALISED})*")
_SHAPES = {
    "account_number": _NUMBERS,
    "private_phone": _NUMBERS,
    "private_person": _WORDS,
    "private_address": _WORDS,
    "private_date": _WORDS,
}

# What source code and templates have in a value's place.
_NO_VALUE = re.compile(
    r"""
      (?: None|null|nil|undefined|[Tt]rue|[Ff]alse|str|string|int|bool|bytes|\*+|\.\.\.|%s|%\(\w+\)s
        | \$?\{[\w.]*\} | \$[A-Z_]{3,40} | <[\w:\ -]{1,60}> | (?:self|args|config|settings)\.[\w.]{1,60}
      ) (?=[\s,;)\]}"'`]|\.?$)
    | [A-Za-z_][\w.]{0,60} (?: \(\) | [(\[]["'] | \($ )
    | [A-Za-z_]\w{0,30} (?:\.\w{1,30}){1,4} [(\[]
    | (?:Optional|Union|Annotated) \[
    | [(\[{] [\])}]? ,? $
    """,
    re.VERBOSE | re.MULTILINE,
)
_VARIABLE = re.compile(r"[A-Za-z_][\w.]{0,60}(?=[,)]|\s*$)", re.MULTILINE)
_PAIRS = {")": "(", "]": "[", "}": "{", '"': '"', "'": "'"}


def assigned_values(text: str, keys: SensitiveKeys) -> Iterator[Place]:
    """Find each value that stands after a sensitive name and ``=`` or ``:``, or in such a flag or element."""
    position = 0
    while sign := _SIGN.search(text, position):
        position = sign.end()
        name = sign["flag"] or sign["tag"] or _name_before(text, sign.start())
        label = keys.label_of(name) or keys.label_of(name.rpartition(" ")[2])
        if not label:
            continue
        for start, end in _values_after(text, sign, name, label):
            if start < end and not _NO_VALUE.fullmatch(text[start:end]):
                yield Place(label, start, end)
            position = max(position, end)


def _values_after(text: str, sign: re.Match[str], name: str, label: str) -> Iterator[tuple[int, int]]:
    block = _OPENS_A_BLOCK.match(text, sign.end())
    if block and sign["sign"] == ":" and " " not in name and _opens_a_line(text, sign, name):
        indent = sign.start() - len(name) - (text.rfind("\n", 0, sign.start()) + 1)
        yield from _lines_of_block(text, block.end(), indent)
    elif printed := _PRINTED.match(text, sign.end()):
        yield printed.span()
    elif sign[0].endswith("CDATA[") and (content := _CDATA.match(text, sign.end())):
        yield content.span()
    elif not _is_code(text, sign, name):
        yield _value_after(text, sign, name, label)


def _lines_of_block(text: str, start: int, indent: int) -> Iterator[tuple[int, int]]:
    """In YAML, a value can stand in the lines below its name, indented further or as a list."""
    for line in _BLOCK_LINE.finditer(text, start):
        depth = len(line["indent"])
        if not line["value"] or depth < indent or (depth == indent and not line["dash"]):
            return
        yield line.span("value")


def _name_before(text: str, sign: int) -> str:
    """Read up to four words before a sign, since a name such as "date of birth" has several."""
    name = _NAME.search(text[max(sign - _MAX_NAME_CHARS, 0) : sign])
    return name[0] if name else ""


def _is_code(text: str, sign: re.Match[str], name: str) -> bool:
    """Whether the value is a type, a call, a slot or a variable that is only passed on."""
    if _NO_VALUE.match(text, sign.end()):
        return True
    variable = _VARIABLE.match(text, sign.end())
    if not variable or variable[0].rpartition(".")[2] != re.split("[ .]", name)[-1]:
        return False
    # At the end of a log line, password=password is a bad password and no variable.
    return sign[0].startswith("= ") or text.startswith((",", ")"), variable.end())


def _value_after(text: str, sign: re.Match[str], name: str, label: str) -> tuple[int, int]:
    start = sign.end()
    if quoted := _QUOTED.match(text, start):
        return quoted.span("value")
    if sign["tag"]:
        shapes = [_ELEMENT]
    elif sign["sign"] != ":":
        shapes = [_SECRET, _SHAPES.get(label, _SECRET)]
    elif label in _SHAPES:  # A colon also occurs in prose, so here the value must look like one.
        shapes = [_SHAPES[label]]
    elif name.isascii() and " " not in name and _opens_a_line(text, sign, name):
        shapes = [_LINE]  # In a header or in YAML, the value can have spaces.
    else:
        shapes = [_SECRET, _COOKIES]
    values = [match[0] for shape in shapes if (match := shape.match(text, start))]
    return start, start + len(_without_closing_marks(max(values, key=len, default="")))


def _opens_a_line(text: str, sign: re.Match[str], name: str) -> bool:
    name_start = sign.start() - len(name)
    return not text[max(name_start - _MAX_NAME_CHARS, 0) : name_start].rpartition("\n")[2].strip()


def _without_closing_marks(value: str) -> str:
    """Leave out a full stop, and brackets and quotes that were opened before the value."""
    unopened = "".join(mark for mark, opener in _PAIRS.items() if opener not in value.rstrip("\"'"))
    return value.rstrip(f" .{unopened}")
