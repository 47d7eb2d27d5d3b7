"""Numbers and students' words, as they are shown."""

from __future__ import annotations

import functools
import re
import unicodedata

import jinja2
from anyascii import anyascii

from tdcheck.grading.results import Mark, Results

# Control characters drive terminals, and the others reorder the text around them.
_UNPRINTABLE = re.compile("[\0-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text)


def number(value: float) -> str:
    return f"{value:.2f}".rstrip("0").removesuffix(".")


def words(name: str) -> tuple[str, ...]:
    """A name without its case, accents and punctuation, which platforms do not keep alike."""
    letters = unicodedata.normalize("NFKD", name.casefold())
    return tuple(re.findall(r"[^\W_]+", re.sub("[\u0300-\u036f'’]", "", letters)))


def alphabetical(name: str) -> tuple[str, str]:
    """Sorts Émile and Łukasz among the Es and the Ls."""
    return anyascii(name).casefold(), unicodedata.normalize("NFC", name)


def as_plain_text(results: Results, mark: Mark) -> list[str]:
    text = render("feedback.txt", results=results, mark=mark)
    return [printable(line) for line in text.rstrip().split("\n")]


def render(template: str, **values: object) -> str:
    """Only templates that end in .html are escaped."""
    return _templates().get_template(template).render(values)


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tdcheck.grading"),
        autoescape=jinja2.select_autoescape(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["number"] = number
    return environment
