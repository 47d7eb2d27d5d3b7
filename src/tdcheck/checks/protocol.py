"""The protocol check: the env is used as gymnasium asks, for as long as the caller asked."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from tdcheck.checks.findings import Findings
from tdcheck.checks.lab import Lab, Stopped
from tdcheck.model.probe import CAP
from tdcheck.model.warrant import WORLD
from tdcheck.replay.trace import Trace, rebuild


def check(lab: Lab, findings: Findings) -> None:
    for trace in lab.traces:
        check_budget(lab, trace, findings)
        if trace.run.reseeded_alike:
            findings.warn("env-reseeded")
        if trace.evaluates:
            findings.note("evaluation-episodes")
        _check_caps(lab, trace, findings)
    own = lab.own_env_probe and lab.runs[lab.own_env_probe]
    if own and own.crash and own.ending == "misuse":
        findings.stopped("protocol", Stopped(own.ending, own.crash))


def _check_caps(lab: Lab, trace: Trace, findings: Findings) -> None:
    """A step limit ends long episodes at one length; a wrong `done` ends most of them anywhere."""
    episodes = trace.episodes[:-1]
    capped = [len(episode) for episode in episodes if trace.steps[episode[-1]].ending == "cap"]
    if not capped:
        return
    long = sum(trace.probe.length(index) > 4 for index in range(len(episodes)))
    if (
        trace is lab.first
        and not lab.design.real
        and sum(length <= 3 for length in capped) > 0.6 * long
    ):
        text = f"It left {len(capped)} of {len(episodes)} episodes, after {capped} steps."
        findings.observe("episodes-abandoned", [text])
    else:
        findings.note("step-cap")


def _counts_under_other_rewards(lab: Lab, trace: Trace) -> Iterator[int]:
    for rewards in ((-2000.0, -1000.0), (1000.0, 2000.0), (1e-6, 2e-6)):
        with suppress(Stopped):
            yield len(lab.trace(lab.varied(trace.probe, rewards=rewards)).episodes)


def _counts_rounds(lab: Lab, trace: Trace) -> bool:
    """Whether its budget counts rounds of its own, within which it resets the env and goes on.

    Such a round ends after so many steps, or at an ending that pays as its author wants.
    """
    if lab.promise or lab.profile.reading.warrant(WORLD).source == "stated":
        return False
    asked, steps = trace.probe.episodes, len(trace.steps)
    if len(trace.episodes) > asked and asked in _counts_under_other_rewards(lab, trace):
        return True
    is_cut = trace.run.ending == "cut"
    if "steps" in lab.profile.sets and steps > trace.probe.steps:  # that was a round's length
        return is_cut or steps == asked * trace.probe.steps
    if steps % asked and not is_cut:
        return False
    lengths = (1 + (CAP if is_cut else steps // asked), *[1] * 9)
    endless = lab.varied(trace.probe, episodes=1, lengths=lengths, truncate_at=(0,))
    with suppress(Stopped, ValueError):
        taken, episodes = rebuild(endless, run := lab.run(endless))
        is_one = run.ending == "finished" and len(episodes) == 1 and not taken[-1].terminated
        return is_one and (steps <= asked * len(taken) if is_cut else steps == asked * len(taken))
    return False


def check_budget(lab: Lab, trace: Trace, findings: Findings) -> None:
    sets, probe, cut = lab.profile.sets, trace.probe, trace.run.ending == "cut"
    if lab.profile.kind != "online" or probe.real or (cut and trace.evaluates):
        return
    episodes, steps = len(trace.episodes), len(trace.steps)
    # Monte Carlo may play an episode anew in place of one that was cut short.
    finished = sum(trace.steps[episode[-1]].terminated for episode in trace.episodes)
    budgets: list[tuple[str, int, tuple[int, ...]]] = []
    if "episodes" in sets:
        budgets.append(("episodes", probe.episodes, (episodes, finished)))
    if "steps" in sets:
        findings.note("step-budget")
        # It may finish the episode that it is in, and may leave terminal steps uncounted.
        last = len(trace.episodes[-1]) * (finished == episodes)
        overrun = any(used - last < probe.steps <= used for used in (steps, steps - finished))
        counts = (probe.steps if overrun else steps, steps - finished)
        budgets.append(("steps", probe.steps, counts))
    if "budget" in sets and not budgets:
        budgets.append(("episodes", probe.episodes, (episodes, finished, steps)))
    if budgets and not any(asked in counts for _, asked, counts in budgets):
        unit, asked, (ran, *_) = budgets[0]
        if cut and finished < asked and unit == "episodes":
            return
        others = _counts_under_other_rewards(lab, trace)
        if ran < asked and any(count != episodes for count in others):
            findings.note("early-stop")
            return
        if unit == "episodes" and _counts_rounds(lab, trace):
            findings.note("budget-in-rounds")
            return
        ran_text = f"more than {ran}" if cut else str(ran)
        if "episode-count" not in (fault.id for fault in findings.faults):
            findings.observe(
                "episode-count", message=f"runs {ran_text} {unit} when asked for {asked}"
            )
