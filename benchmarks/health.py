"""How often the checks find a planted fault, and doubt a sound scene: python -m benchmarks.health

Untouched scenes are fused by their task's default method, and planted ones by its fastest. The
sources are checked as they are given, though pan-sharpening corrects a small shift. A normal
condition, such as fog, counts as doubted if it brings a doubt that its scene did not have.
"""

import argparse
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

import fusion
from benchmarks.common import Targets
from benchmarks.health_clips import clip_trials
from benchmarks.health_faults import CONDITIONS, FAULTS, Planted
from benchmarks.health_scenes import Case, cases
from fusion.tasks import TASKS

LEAST_FOUND, MOST_DOUBTED = 0.9, 0.03
UNTOUCHED, CLIPS = "untouched", "clips"

Outcome = tuple[str, str, bool]
"""The kind of trial, its task, and whether it was doubted as that kind should be."""


def doubts_of(task: str, planted: Planted, method: str | None) -> set[str]:
    sources, fused, ranges = planted
    if fused is None:
        fused = fusion.fuse(sources, task, method, ranges=ranges)
    return set(fusion.check(sources, fused, task, ranges=ranges)["doubts"])


def trials(own: Sequence[Case], *, quick: bool, verbose: bool) -> Iterator[Outcome]:
    for number, case in enumerate(own):
        task = TASKS[case.task]
        fastest = "gram-schmidt" if task.sharpens else "average"
        its_own = doubts_of(case.task, Planted(case.sources), fastest if quick else None)
        yield UNTOUCHED, case.task, bool(its_own)
        if its_own and verbose:
            print(f"{case.group} {number}, untouched: {its_own}")
        other, random = own[(number + len(own) // 2) % len(own)], np.random.default_rng(number)
        for fault in FAULTS + CONDITIONS:
            if planted := fault.plant(case, other, random):
                if fault.codes and "no-detail" not in fault.codes and not task.sharpens:
                    # The other checks look at the sources alone, so fusing would only take time.
                    planted = planted._replace(fused=planted.sources[task.grid])
                doubts = doubts_of(case.task, planted, fastest)
                is_doubted = bool(doubts & fault.codes if fault.codes else doubts - its_own)
                yield fault.name, case.task, is_doubted
                if verbose and is_doubted != bool(fault.codes):
                    print(f"{case.group} {number}, {fault.name}: {doubts or 'no doubt'}")


def report(outcomes: Sequence[Outcome], targets: Targets) -> None:
    counts: dict[str, Counter[tuple[str, bool]]] = defaultdict(Counter)
    for kind, task, is_doubted in outcomes:
        counts[kind][task, is_doubted] += 1
    groups = [*TASKS, CLIPS]
    normal = {UNTOUCHED, *(condition.name for condition in CONDITIONS)}
    for kind, count in counts.items():
        share = sum(count[task, True] for task in groups) / count.total()
        if kind in normal:
            targets.at_most(f"{kind}: doubted, of {count.total()}", share, MOST_DOUBTED)
        else:
            targets.at_least(f"{kind}: found, of {count.total()}", share, LEAST_FOUND)
        totals = {task: count[task, True] + count[task, False] for task in groups}
        print(
            "   ", ", ".join(f"{task} {count[task, True]}/{n}" for task, n in totals.items() if n)
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", choices=TASKS, action="append")
    parser.add_argument("--every", type=int, default=1, help="take only every Nth scene")
    parser.add_argument("--quick", action="store_true", help="fuse all by the fastest method")
    parser.add_argument("--training", action="store_true", help="take cameras' training sets")
    parser.add_argument("--verbose", action="store_true", help="name each wrong verdict")
    options = parser.parse_args()
    warnings.simplefilter("ignore", fusion.FusionWarning)
    outcomes, targets = list[Outcome](), Targets()
    for task in options.task or TASKS:
        own = list(cases(task, options.every, training=options.training))
        outcomes += trials(own, quick=options.quick, verbose=options.verbose)
    if not options.task:
        outcomes += ((kind, CLIPS, is_doubted) for kind, is_doubted in clip_trials())
    report(outcomes, targets)
    targets.exit()


if __name__ == "__main__":
    main()
