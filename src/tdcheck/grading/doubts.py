"""Crashes that the student's own machine may not have: they go to review, never to a final 0."""

from __future__ import annotations

import re
import sys

from tdcheck.grading.inspection import Code
from tdcheck.model.report import Finding

_NO_MEMBER = re.compile(
    r"AttributeError: (module|type object)? ?'([\w.]+)'(?: object)? has no attribute '(\w+)'"
)
_NO_KEYWORD = re.compile(
    r"TypeError: (?:(?:(\w+)\.)?([\w.<>]+)\(\) (?:got an unexpected|takes no) keyword"
    r"|'\w+' is an invalid keyword)"
)
# What students hold their values in. These gain a method so rarely that a missing one is a slip.
_SETTLED = re.compile(r"NoneType|bool|int|float|str|tuple|list|set|dict|range|function|method")
_SETTLED_LIBRARY = re.compile(r"numpy\.(ndarray|(float|int|bool)\w*)|collections\.\w+")
_GAINED = {"is_integer", "from_number", "mT", "device", "to_device"}
# The Python that first parses each, and how it shows on the line that an older one blames.
_NEWER_SYNTAX = {
    (3, 12): re.compile(r"""(?i:\b(rf|fr|f))["'].*\{|^\s*(type \w+.*=|(def|class) \w+\[)"""),
    (3, 13): re.compile(r"^\s*(type|def|class) \w+\[[^]]*="),
    (3, 14): re.compile(r"""(?i:\b(rt|tr|t))["']|^\s*except\*? [\w.]+,"""),
}


def doubt_about(crash: Finding, code: Code) -> str:
    """Why the crash may come from the grader's Python or packages, if it may."""
    python = "Python {}.{}".format(*sys.version_info)
    line = code.quote(crash.file, crash.line)[1]
    if "SyntaxError" in crash.message:
        newer = (
            pattern for version, pattern in _NEWER_SYNTAX.items() if sys.version_info < version
        )
        is_newer = "never closed" not in crash.message and any(p.search(line) for p in newer)
        return f"it may use syntax that is newer than the grader's {python}" * is_newer
    if package := code.absent_package(crash.file, crash.line):
        return f"it uses {package}, which the grader does not have"
    if (member := _NO_MEMBER.search(crash.message)) and code.sets_on_itself(member[2], member[3]):
        return f"`{member[3]}` is set by a method that may be meant to be called first"
    if _is_library_call(crash.message, code):
        return f"it may use something that the grader's {python} or packages are too old for"
    return ""


def _is_library_call(message: str, code: Code) -> bool:
    if match := _NO_MEMBER.search(message):
        kind, owner, member = match.groups()
        is_settled = not kind and (_SETTLED.fullmatch(owner) or _SETTLED_LIBRARY.fullmatch(owner))
        return not code.defines(owner) and (member in _GAINED or not is_settled)
    if match := _NO_KEYWORD.search(message):
        return not code.defines(match[1] or match[2] or "")
    return False
