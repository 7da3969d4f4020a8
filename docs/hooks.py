"""MkDocs hooks that list the commands' flags, and put the linked files of the repository on the site."""

import argparse
import html
import posixpath
import re
from importlib import import_module
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[1]
SOURCE = "source/"  # The site's folder for files from outside docs/.
RELATIVE_LINK = re.compile(r"(?<=\]\()[^:#()\s]+(?=[#)])")
FLAGS = re.compile(r"<!-- flags: (\w+) -->")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add each file outside docs/ that a page links to. A missing one is left for MkDocs to report."""
    pages = list(files.documentation_pages())
    while pages:
        page = pages.pop()
        for link in RELATIVE_LINK.findall(page.content_string):
            path = linked_path(page, link)
            if files.get_file_from_path(site_path(path)) or not (ROOT / path).is_file():
                continue
            file = File.generated(
                config, site_path(path), abs_src_path=str(ROOT / path), inclusion=InclusionLevel.NOT_IN_NAV
            )
            files.append(file)
            if file.is_documentation_page():
                pages.append(file)
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    """Point the links at the site's copies, and fill in the flags."""

    def site_link(link: re.Match[str]) -> str:
        target = site_path(linked_path(page.file, link[0]))
        return posixpath.relpath(target, posixpath.dirname(page.file.src_uri) or ".")

    return FLAGS.sub(lambda match: flags_of(match[1]), RELATIVE_LINK.sub(site_link, markdown))


def linked_path(page: File, link: str) -> str:
    """Return the path in the repository that a page's link leads to."""
    uri = page.src_uri
    path = uri.removeprefix(SOURCE) if uri.startswith(SOURCE) else f"docs/{uri}"
    return posixpath.normpath(posixpath.join(posixpath.dirname(path), link))


def site_path(path: str) -> str:
    """Return where a file of the repository is on the site. Browsers show code if its name ends in .txt."""
    if path.startswith("docs/"):
        return path.removeprefix("docs/")
    return SOURCE + path if path.endswith(".md") else f"{SOURCE}{path}.txt"


def flags_of(name: str) -> str:
    """Describe a command in Markdown, with a table for each group of its flags."""
    command = import_module(f"lettucedetect.cli.{name}")
    parser = argparse.ArgumentParser(add_help=False)
    command.add_arguments(parser)
    lines = [as_markdown(command.__doc__)]
    for group in parser._action_groups:
        if group._group_actions:
            lines += ["", f"| {group.title[0].upper()}{group.title[1:]} | Meaning |", "|---|---|"]
            lines += [f"| {usage_of(flag)} | {as_markdown(flag.help)} |" for flag in group._group_actions]
    return "\n".join(lines)


def usage_of(flag: argparse.Action) -> str:
    """Spell a flag and its value as they are typed."""
    value = "|".join(flag.choices) if flag.choices else flag.metavar or flag.dest.upper()
    if flag.nargs == 0:
        value = ""
    elif flag.nargs == "?":
        value = f"[{value}]"
    elif flag.nargs in ("+", "*"):
        value = f"{value} ..."
    usage = html.escape(f"{', '.join(flag.option_strings)} {value}".strip())
    return f"<code>{usage.replace('|', '&#124;')}</code>"


def as_markdown(text: str) -> str:
    """Escape a help text, and show the flags in it as code."""
    return re.sub(r"(?<!\w)--?[a-z][a-z-]*", r"`\g<0>`", html.escape(text, quote=False))
