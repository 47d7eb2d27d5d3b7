"""Who handed in which files, read from the names in a folder or a platform's export."""

from __future__ import annotations

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

import yaml
from msgspec import Struct
from msgspec.structs import replace

from tdcheck.grading.download import Download, Member
from tdcheck.grading.errors import Refusal, UsageError
from tdcheck.grading.layouts import READERS, Claim, Layout, platform_of, unlike_canvas
from tdcheck.grading.results import Student
from tdcheck.grading.text import alphabetical

GRADESCOPE_LIST = "submission_metadata.yml"
_MAX_PLACES = 20
_MAX_LIST_BYTES = 256 * 2**20


class Submission(Struct, frozen=True):
    student: Student
    files: list[Member]  # oldest first, with paths inside the student's own folder
    places: tuple[str, ...] = ()  # of its files in the download
    is_absent: bool = False
    lookalikes: tuple[str, ...] = ()  # submissions that may be this absent student's
    rivals: str = ""  # two of its files that may be different people's


def read_submissions(
    download: Download, layout: Layout | None = None, ignoring: Iterable[Path] = ()
) -> list[Submission]:
    """One entry for each student, sorted, under names that differ."""
    members = _unwrapped(download, download.members(ignoring), layout)
    if not members:
        raise UsageError(f"there are no submissions in {download.path}")
    tops = _by_top(members, layout)
    is_listed = GRADESCOPE_LIST in tops and layout in (None, Layout.GRADESCOPE)
    if layout == Layout.GRADESCOPE and not is_listed:
        raise UsageError(f"{download.path} has no {GRADESCOPE_LIST}, which Gradescope's export has")
    submissions = _gradescope(download, tops) if is_listed else []
    claims = _claims(download, tops, layout)
    _name_blackboard_users(download, tops, claims)
    claimed: dict[Student, list[tuple[Claim, Member]]] = defaultdict(list)
    for top, claim in claims.items():
        claimed[replace(claim.student, late=False)] += [(claim, member) for member in tops[top]]
    submissions += [_assemble(student, found) for student, found in claimed.items()]
    return told_apart(submissions)


def _unwrapped(download: Download, members: list[Member], layout: Layout | None) -> list[Member]:
    """Zipping or unzipping a download often puts one more folder around it."""
    while len({m.path[0] for m in members}) == 1 and all(m.in_folder for m in members):
        if not all(member.path[1:] for member in members):
            break  # an empty folder
        wrapper, inside = members[0].path[0], {member.path[1] for member in members}
        exported = GRADESCOPE_LIST in inside or platform_of(inside)
        zipped = download.is_zip and (len(inside) > 1 or wrapper == download.path.stem)
        is_last = exported or len(inside) > 1
        if layout == Layout.NESTED and not all(m.folder or m.path[2:] for m in members):
            break  # it is the only section
        if READERS[Layout.MOODLE](wrapper) or not (exported or zipped):
            break
        members = [replace(member, path=member.path[1:]) for member in members]
        if is_last:
            break
    return members


def _by_top(members: list[Member], layout: Layout | None) -> dict[str, list[Member]]:
    if layout == Layout.NESTED:
        # A name that occurs in two sections keeps its section's: it may be two people's.
        entries = {member.path[:2] for member in members}
        counts = Counter(PurePosixPath(entry[-1]).stem for entry in entries)

        def lifted(member: Member) -> Member:
            entry = member.path[:2]
            is_shared = counts[PurePosixPath(entry[-1]).stem] > 1
            top = " - ".join(entry) if is_shared else entry[-1]
            return replace(member, path=(top, *member.path[2:]))

        members = [lifted(member) for member in members if member.path[1:] or not member.folder]
    tops: dict[str, list[Member]] = defaultdict(list)
    for member in members:
        tops[member.path[0]].append(member)
    return tops


def _claims(
    download: Download, tops: dict[str, list[Member]], layout: Layout | None
) -> dict[str, Claim]:
    if layout is None:
        layout = platform_of(tops) or Layout.PLAIN
        if layout == Layout.CANVAS and (doubt := unlike_canvas(tops)):
            raise UsageError(
                f"the names in {download.path} look like Canvas's, but then {doubt}. Pass "
                "--layout plain if each file is a student, or --layout canvas if it is Canvas's"
            )
    read, claims = READERS.get(layout), {}
    if read and not any(map(read, tops)):
        raise UsageError(f"no name in {download.path} is as {layout.title()} writes them")
    for top, members in tops.items():
        if members[0].in_folder:
            plain = Claim(Student(top))
        else:
            plain = Claim(Student(PurePosixPath(top).stem), top)
        claims[top] = (read and read(top)) or plain
    return claims


def _name_blackboard_users(
    download: Download, tops: dict[str, list[Member]], claims: dict[str, Claim]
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
                when = str(entry.get(":created_at", ""))
                student = Student(name or folder, "gradescope", id, email, submitted=when)
                submissions.append(Submission(student, files, _places(files)))
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, Refusal) as error:
        raise UsageError(f"{GRADESCOPE_LIST} is not as Gradescope writes it: {error}") from None
    return submissions


def _assemble(student: Student, found: list[tuple[Claim, Member]]) -> Submission:
    last = max(claim.attempt for claim, _ in found)
    files = [
        replace(member, path=member.path[1:] or (claim.file or member.path[0],))
        for claim, member in sorted(found, key=lambda pair: pair[0].order)
        if claim.attempt == last and not claim.receipt
    ]
    submitted = re.sub(r"-(\d\d)-(\d\d)-(\d\d)$", r" \1:\2:\3", last)
    student = replace(student, late=any(c.student.late for c, _ in found), submitted=submitted)
    return Submission(student, files, _places(files))


def _places(files: list[Member]) -> tuple[str, ...]:
    return tuple(member.place for member in files if not member.folder)[:_MAX_PLACES]


def told_apart(submissions: list[Submission]) -> list[Submission]:
    """Sorted, under names that differ. Those who handed something in keep theirs."""
    submissions.sort(key=lambda s: (alphabetical(s.student.name), s.is_absent, s.student.id))
    names = [unicodedata.normalize("NFC", s.student.name) for s in submissions]
    counts, used = Counter(names), Counter[str]()
    own = Counter(name for name, s in zip(names, submissions, strict=True) if not s.is_absent)
    for index, (name, submission) in enumerate(zip(names, submissions, strict=True)):
        student = submission.student
        if (counts if submission.is_absent else own)[name] > 1 and (student.id or student.email):
            name = f"{name} ({student.id or student.email})"
        used[name] += 1
        name += f" #{used[name]}" * (used[name] > 1)
        submissions[index] = replace(submission, student=replace(student, name=name))
    return submissions
