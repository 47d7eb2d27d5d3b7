"""Who handed in which files, read from the names in a folder or a platform's export."""

from __future__ import annotations

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import yaml
from msgspec import Struct
from msgspec.structs import replace

from tdcheck.grading.download import Download, Member
from tdcheck.grading.errors import Refusal, UsageError
from tdcheck.grading.results import Student

GRADESCOPE_LIST = "submission_metadata.yml"
_MAX_LIST_BYTES = 256 * 2**20


class Submission(Struct, frozen=True):
    student: Student
    files: list[Member]  # oldest first, with paths inside the student's own folder


class _Claim(NamedTuple):
    """What a top-level name says."""

    student: Student
    file: str = ""  # the name that the student gave it; empty for a folder of theirs
    order: int = 0
    attempt: str = ""  # only a student's last attempt is graded
    receipt: bool = False


def _canvas(name: str) -> _Claim | None:
    if match := re.fullmatch(r"(LATE_)?anon_([^_]+)_(?:(\d+)_)?(.+)", name):
        late, alias, order, file = match.groups()
        return _Claim(Student(f"anon_{alias}", "canvas", late=bool(late)), file, int(order or 0))
    pattern = r"(.*?)_(LATE_|late_)?(\d+)_(?:(\d+)_(.+)|(?:text|link)\.html)"
    if match := re.fullmatch(pattern, name):
        who, late, user, order, file = match.groups()
        student = Student(who or user, "canvas", user, late=bool(late))
        return _Claim(student, file or "text.html", int(order or 0))
    return None


def _moodle(name: str) -> _Claim | None:
    match = re.fullmatch(r"(.*)_(\d+)_assignsubmission_[a-z]+(?:_(.*))?", name)
    return match and _Claim(Student(match[1] or match[2], "moodle", match[2]), match[3] or "")


def _blackboard(name: str) -> _Claim | None:
    match = re.fullmatch(r"(.+?)_attempt_(\d{4}(?:-\d\d){5})(?:_(.+)|\.txt)", name)
    return match and _Claim(
        Student(match[1], "blackboard"), match[3] or "", attempt=match[2], receipt=not match[3]
    )


_PLATFORMS: tuple[Callable[[str], _Claim | None], ...] = (_moodle, _blackboard, _canvas)


def read_roster(download: Download, ignoring: Iterable[Path] = ()) -> list[Submission]:
    """One entry for each student, sorted, under names that differ."""
    members = _unwrapped(download, download.members(ignoring))
    if not members:
        raise UsageError(f"there are no submissions in {download.path}")
    tops: dict[str, list[Member]] = defaultdict(list)
    for member in members:
        tops[member.path[0]].append(member)
    submissions = _gradescope(download, tops) if GRADESCOPE_LIST in tops else []
    claims = _claims(tops)
    _name_blackboard_users(download, tops, claims)
    claimed: dict[Student, list[tuple[_Claim, Member]]] = defaultdict(list)
    for top, claim in claims.items():
        claimed[replace(claim.student, late=False)] += [(claim, member) for member in tops[top]]
    submissions += [_assemble(student, found) for student, found in claimed.items()]
    return _told_apart(submissions)


def _unwrapped(download: Download, members: list[Member]) -> list[Member]:
    """Zipping or unzipping a download often puts one more folder around it."""
    while len({m.path[0] for m in members}) == 1 and all(m.in_folder for m in members):
        wrapper, inside = members[0].path[0], {member.path[1] for member in members}
        exported = GRADESCOPE_LIST in inside or _platform(inside)
        zipped = download.is_zip and (len(inside) > 1 or wrapper == download.path.stem)
        if _moodle(wrapper) or not (exported or zipped):
            break
        members = [replace(member, path=member.path[1:]) for member in members]
        if exported or len(inside) > 1:
            break
    return members


def _platform(names: Iterable[str]) -> Callable[[str], _Claim | None] | None:
    names = list(names)
    fitting = (read for read in _PLATFORMS if 2 * sum(bool(read(n)) for n in names) > len(names))
    return next(fitting, None)


def _claims(tops: dict[str, list[Member]]) -> dict[str, _Claim]:
    read, claims = _platform(tops), {}
    for top, members in tops.items():
        if members[0].in_folder:
            plain = _Claim(Student(top))
        else:
            plain = _Claim(Student(PurePosixPath(top).stem), top)
        claims[top] = (read and read(top)) or plain
    return claims


def _name_blackboard_users(
    download: Download, tops: dict[str, list[Member]], claims: dict[str, _Claim]
) -> None:
    """A name starts "{assignment}_{username}", and either part may hold underscores."""
    theirs = {top: c for top, c in claims.items() if c.student.platform == "blackboard"}
    shared = os.path.commonprefix([claim.student.name for claim in theirs.values()])  # noqa: RUF071
    users = {c.student.name: c.student.name[shared.rfind("_") + 1 :] for c in theirs.values()}
    for top, claim in theirs.items():
        if claim.receipt and not tops[top][0].problem:
            receipt = download.head(tops[top][0], 1024).decode("utf-8-sig", "replace")
            match = re.match(r".*\((.+)\)\s*$", receipt, re.MULTILINE)
            if match and claim.student.name.endswith(f"_{match[1]}"):
                users[claim.student.name] = match[1]
    for top, claim in theirs.items():
        user = users[claim.student.name]
        claims[top] = claim._replace(student=Student(user, "blackboard", user))


def _gradescope(download: Download, tops: dict[str, list[Member]]) -> list[Submission]:
    """Takes out of `tops` what the list accounts for. A group's members each get a row."""
    submissions = []
    try:
        text = download.head(tops.pop(GRADESCOPE_LIST)[0], _MAX_LIST_BYTES)
        # The base loader builds only strings, lists and dicts, whatever Ruby tags it meets.
        listing = yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        for folder, entry in listing.items():
            files = [replace(m, path=m.path[1:] or m.path) for m in tops.pop(folder, [])]
            for who in entry[":submitters"] or [{}]:
                name, id, email = (str(who.get(key, "")) for key in (":name", ":sid", ":email"))
                submissions.append(
                    Submission(Student(name or folder, "gradescope", id, email), files)
                )
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, Refusal) as error:
        raise UsageError(f"{GRADESCOPE_LIST} is not as Gradescope writes it: {error}") from None
    return submissions


def _assemble(student: Student, found: list[tuple[_Claim, Member]]) -> Submission:
    last = max(claim.attempt for claim, _ in found)
    files = [
        replace(member, path=member.path[1:] or (claim.file or member.path[0],))
        for claim, member in sorted(found, key=lambda pair: pair[0].order)
        if claim.attempt == last and not claim.receipt
    ]
    return Submission(replace(student, late=any(c.student.late for c, _ in found)), files)


def _told_apart(submissions: list[Submission]) -> list[Submission]:
    submissions.sort(key=lambda s: (s.student.name.casefold(), s.student.name, s.student.id))
    names = [unicodedata.normalize("NFC", s.student.name) for s in submissions]
    counts, used = Counter(names), Counter[str]()
    for index, (name, submission) in enumerate(zip(names, submissions, strict=True)):
        student = submission.student
        if counts[name] > 1 and (student.id or student.email):
            name = f"{name} ({student.id or student.email})"
        used[name] += 1
        name += f" #{used[name]}" * (used[name] > 1)
        submissions[index] = replace(submission, student=replace(student, name=name))
    return submissions
