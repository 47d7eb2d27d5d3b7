"""Joins the rulings on a file's own backups with what its tables and probes showed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from tdcheck.algorithms import ALGORITHMS
from tdcheck.algorithms.methods import METHODS
from tdcheck.backups.hearing import Hearing, evidence_of
from tdcheck.backups.signs import suggests_a_bandit
from tdcheck.backups.watching import Listener
from tdcheck.isolation.launch import Launcher
from tdcheck.model.backups import Probing
from tdcheck.model.evidence import Evidence
from tdcheck.model.options import Options
from tdcheck.model.own_run import SCRIPT, Errand
from tdcheck.observe.entries import invented_calls
from tdcheck.verdict.conviction import convict, lacking
from tdcheck.verdict.merging import Examined, encloses


def with_backups(
    found: Sequence[Examined],
    errand: Errand,
    launcher: Launcher,
    options: Options,
    stranded: Sequence[Errand] = (),
    only: str | None = None,
) -> list[Examined]:
    """If a method was asked for, the learners `found` have been held to it on probes already.

    `stranded` are the starts that stopped for want of a world. `only` names the learner wanted.
    """
    listener, file, demanded = Listener(launcher), errand.subject, options.algorithm
    if not demanded and any(_crashes(each.evidence) for each in found):
        return list(found)
    is_elsewhere = all(each.evidence.file not in ("", file) for each in found)
    # While no learner has shown itself, another way to start is worth its time.
    allowance = max(errand.allowance, 2 * errand.seconds)
    errand = replace(errand, adopts=errand.adopts and is_elsewhere, allowance=allowance)
    if suggests_a_bandit(Path(file)):  # its sums may be whole numbers, which are no table's values
        errand = replace(errand, avoided=())
    hearings = [] if options.bind else list(_distinct(listener.own_run(errand), file))
    probed = list(found) if demanded else []
    if not (probed or any(each.ruling.findings.faults for each in hearings)):
        passed = [each.name for each in found if _verdict(each.evidence) == "pass"]
        probing = Probing(
            errand=errand, method=demanded, name=only, bind=options.bind, passed=passed
        )
        probed = listener.probed(probing)
    kept, added = _with_probed(found, probed), dict[str, Examined]()
    if errand.may_contrive and not (hearings or options.bind) and all(map(_is_open, kept)):
        calls = (replace(errand, entry=call) for call in invented_calls(Path(file))[:1])
        hearings = list(_distinct(listener.on_invented_world([*stranded[:2], *calls]), file))
    for hearing in hearings:
        names = _names(hearing, file)
        around = [each for each in kept if any(encloses(each.name, name) for name in names)]
        is_known = hearing.ruling.memory != "none" or hearing.ruling.is_decided
        # Updates made backwards after an episode look like a queue's.
        if (not is_known or hearing.ruling.memory == "queue") and any(
            _verdict(each.evidence) != "unchecked" for each in around
        ):
            continue
        # A caller may have a learner of its own too, and keeps its verdict on that.
        around = [e for e in around if encloses(e.name, names[0]) or not _is_own(e, hearing)]
        evidence = evidence_of(hearing, file, demanded)
        for each in [each for each in around if each in probed][:1]:
            evidence = _joined(evidence, each.evidence, is_puzzling=hearing.ruling.is_puzzling)
        kept = [each for each in kept if each not in around and not _is_misread(each, hearing)]
        name = next((e.name for n in names for e in around if encloses(e.name, n)), names[0])
        if name in added and evidence.algorithm != added[name].evidence.algorithm:
            name = f"{name} ({evidence.algorithm})"
        added.setdefault(name, Examined(name, evidence))
    return sorted([*kept, *added.values()], key=lambda each: each.evidence.line)


def _verdict(evidence: Evidence) -> str:
    return convict(evidence, target="").verdict


def _is_open(each: Examined) -> bool:
    """Probes show more than a made-up world does, so it is for code that they said nothing of."""
    kinds = {seen.kind for seen in each.evidence.observations}
    return _verdict(each.evidence) == "unchecked" and "named" not in kinds


def _crashes(evidence: Evidence) -> bool:
    """In its own run."""
    is_observed = evidence.reading.otherwise.source == "observed"
    return is_observed and any(seen.kind == "crash" for seen in evidence.observations)


def _with_probed(found: Sequence[Examined], probed: Sequence[Examined]) -> list[Examined]:
    kept = list(found)
    for each in probed:
        namesakes = [other for other in found if other.name == each.name]
        if all(_outweighs(each.evidence, other.evidence) for other in namesakes):
            kept = [other for other in kept if other not in namesakes]
            is_telling = namesakes or each.evidence.algorithm or each.evidence.remedy
            kept += [each] * bool(is_telling)
    return kept


def _outweighs(probed: Evidence, tabular: Evidence) -> bool:
    """A method that fits outweighs a table's rule that does not, but nothing less does."""
    method, was = METHODS.get(probed.algorithm or ""), _verdict(tabular)
    # A fault in its play means little while its values are unexplained.
    kinds = {seen.kind for seen in tabular.observations}
    if method is None or ("named" in kinds and "mismatch" not in kinds):
        return False
    if _verdict(probed) != "unchecked":
        # On episodes of one step, any learner of action values looks like a bandit.
        return was == "unchecked" or not (method.is_bandit and tabular.algorithm in ALGORITHMS)
    # A table's own run takes a wrong ratio for a step size.
    return was == "unchecked" or (
        was == "pass" and method.is_off_policy and bool(probed.observations)
    )


def _joined(own: Evidence, probed: Evidence, *, is_puzzling: bool) -> Evidence:
    """Where its own run shows its values right, a probe adds only what that run cannot show."""
    warranted = [seen for seen in probed.observations if lacking(seen, probed.reading) is None]
    is_right = _verdict(probed) == "pass"
    method = METHODS.get(probed.algorithm or "")
    is_refuted = is_puzzling and not (method and method.needs_probes)
    if own.observations:
        return own
    if own.cause:
        return probed if warranted or (is_right and not is_refuted) else own
    is_unseen = own.checks.get("truncation") != "pass"
    added = ("exploration", *["truncation"] * is_unseen)
    standing = [seen for seen in warranted if seen.finding.check in added and seen.kind != "crash"]
    is_alike = probed.algorithm == own.algorithm and probed.checks.get("update") == "pass"
    if not (is_alike and (is_right or standing)):
        return own
    known = {warning.id for warning in probed.warnings}
    return replace(
        probed,
        observations=tuple(standing),
        reading=probed.reading.after(own.reading),
        warnings=(*probed.warnings, *(each for each in own.warnings if each.id not in known)),
        variants=tuple(dict.fromkeys((*own.variants, *probed.variants))),
        inferred=own.inferred,
    )


def _is_own(caller: Examined, hearing: Hearing) -> bool:
    """Whether its own run showed it writing at some other line than these backups."""
    lines = [f"at line {place.line}" for place in hearing.ruling.ledger.places]
    watched = [note for note in caller.evidence.reading.notes if note.startswith("watched")]
    return bool(watched) and not any(note.endswith(tuple(lines)) for note in watched)


def _is_misread(other: Examined, hearing: Hearing) -> bool:
    """Whether it is these very updates from another caller, which no table's rule explained."""
    lines = {(place.file, place.line) for place in hearing.ruling.ledger.places}
    is_alike = (other.evidence.file, other.evidence.line) in lines
    return is_alike and hearing.ruling.is_decided and _verdict(other.evidence) == "unchecked"


def _names(hearing: Hearing, file: str) -> list[str]:
    """The functions of the file that led to its updates, innermost first."""
    ledger = hearing.ruling.ledger
    places = [place for place in (ledger.places[0], *ledger.callers) if place.file == file]
    return [place.function or SCRIPT for place in places or ledger.places[:1]]


def _distinct(hearings: Sequence[Hearing], file: str) -> Iterator[Hearing]:
    """One function may be run with several settings: the gravest ruling stands for them all."""
    groups: dict[str, list[Hearing]] = {}
    for hearing in hearings:
        groups.setdefault(_names(hearing, file)[0], []).append(hearing)
    for group in groups.values():
        faulted = [each for each in group if each.ruling.findings.faults]
        passed = [each for each in group if each.ruling.is_decided]
        # A setting with no trace and no model is cut short, and so may be misread.
        least = max((len(each.ruling.ledger.backups) for each in passed), default=0) / 10
        puzzling = [
            e for e in group if e.ruling.is_puzzling and len(e.ruling.ledger.backups) > least
        ]
        richest = sorted(passed, key=lambda each: each.ruling.memory == "none")
        is_shown = bool(richest) and all(each.ruling.memory == "none" for each in group)
        richer = [each for each in group if each.ruling.memory != "none" and not is_shown]
        yield (
            faulted
            or puzzling
            or [h for h in richest if h in richer or is_shown]
            or richer
            or group
        )[0]
