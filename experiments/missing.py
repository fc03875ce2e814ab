"""Work through the runs that are missing at the papers' scale, most claims for the minute first.

python -m experiments.missing --minutes 60 --data FOLDER

The same command again resumes. See docs/experiments.md.
"""

import argparse
import collections
import dataclasses
import fnmatch
import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from experiments.harness import Trial
from experiments.harness.claims import NOT_RUN, SEEDS
from experiments.harness.experiment import RESULTS, ROOT, add_folders, check_data
from experiments.harness.sources import Sources
from experiments.harness.views import markdown
from experiments.page import experiments
from madgan_jax import MadganError

# The time that a worker has to save its run, out of the minutes that were given.
_SAVING_SECONDS, _SAVING_SHARE = 30, 0.03

# Roughly how many times as long as MAD-GAN's a method's step takes.
_SLOWER = {"cesgan": 11, "ct-gan": 8, "unrolled": 6, "gogan": 5, "wgan": 3, "ct-semi": 2}


@dataclasses.dataclass(frozen=True)
class Job:
    """One arm of a script, with all its seeds.

    Attributes:
        minutes: A guess at its time on one H100, which serves only to order the jobs.
        run: Its first seed's folder, which arms of two scripts may share.
    """

    script: str
    arm: str
    minutes: float
    run: Path

    @property
    def name(self) -> str:
        return f"{self.script}:{self.arm}"


def guessed_minutes(trial: Trial) -> float:
    """From a step's fixed cost and its arithmetic, as they are in the H100's table of speeds."""
    settings = trial.with_preset
    is_image = settings["nets"] not in ("mlp", "maxout")
    pixels = settings.get("size", 64 if "compositional:" in str(trial.spec) else 32) ** 2
    work = settings["batch_size"] * settings["generator_width"] * settings["discriminator_width"]
    milliseconds = 0.7 + work * pixels / 1e9 if is_image else 0.09
    return settings["steps"] * milliseconds * _SLOWER.get(settings["method"], 1) / 60_000


def in_order(jobs: Sequence[Job], claims: Sequence[set[Job]]) -> list[Job]:
    """Again and again, the jobs of the claim that settle most claims for their minutes.

    Each of `claims` is the jobs that it still needs. Jobs that no claim needs come last.
    """
    order: list[Job] = []

    def quickest_first(some: set[Job]) -> list[Job]:
        return sorted(some, key=lambda job: (job.minutes, job.name))

    def worth(needed: set[Job]) -> float:
        settled = sum(other <= needed for other in claims)
        return settled / (1 + sum(job.minutes for job in needed))

    while claims := [left for needed in claims if (left := needed - set(order))]:
        order += quickest_first(max(claims, key=worth))
    return order + quickest_first(set(jobs) - set(order))


def plan(
    patterns: Sequence[str], sources: Sources, runs: Path, results: Path
) -> tuple[list[Job], list[str]]:
    """The missing jobs that match any pattern, in order, and why some others cannot run."""
    jobs, claims, obstacles, unused = [], [], [], set(patterns)
    for name, script in experiments().items():
        done = script.recorded()["paper"] | script.recorded(results)["paper"]
        done = {arm: seeds for arm, seeds in done.items() if len(seeds) >= SEEDS}
        own = {}
        for arm in script.paper:
            matching = {p for p in patterns if fnmatch.filter([name, f"{name}:{arm}"], p)}
            unused -= matching
            if arm in done or not matching:
                continue
            trials = script.trials(arm, "paper", sources, runs, {})
            try:
                check_data(trials[0])
            except MadganError as error:
                obstacles.append(str(error))
                continue
            own[arm] = Job(name, arm, sum(map(guessed_minutes, trials)), trials[0].out)
        jobs += own.values()
        for claim in script.claims:
            needed = claim.arms - done.keys()
            if needed <= own.keys() and claim.verdict({"paper": done}) == NOT_RUN:
                claims.append({own[arm] for arm in needed})
    if unused:
        raise MadganError(f"{min(unused)} matches no SCRIPT or SCRIPT:ARM of the papers")
    return in_order(jobs, claims), list(dict.fromkeys(obstacles))


def work(jobs: Sequence[Job], arguments: Sequence[str], workers: int, seconds: float) -> bool:
    """Run the jobs in their order until the time is up, and return whether none failed."""
    end = time.monotonic() + seconds
    stop = end - min(_SAVING_SECONDS, _SAVING_SHARE * seconds)
    waiting, running, succeeded = collections.deque(jobs), {}, True
    try:
        while (waiting or running) and time.monotonic() < stop:
            is_free = waiting and all(job.run != waiting[0].run for job in running)
            if is_free and len(running) < workers:
                job = waiting.popleft()
                running[job] = _started(job, arguments)
                continue
            time.sleep(0.1)
            for job in [job for job, process in running.items() if process.poll() is not None]:
                failed = running.pop(job).returncode != 0
                print(f"{job.name}: {f'failed; see {_log(job)}' if failed else 'done'}", flush=True)
                succeeded &= not failed
    finally:
        for process in running.values():
            process.terminate()  # Training saves a checkpoint on this.
        end = min(end, time.monotonic() + _SAVING_SECONDS)
        for job, process in running.items():
            try:
                process.wait(max(0, end - time.monotonic()))
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
            print(f"{job.name}: {'stopped' if process.returncode else 'done'}", flush=True)
    return succeeded


def _log(job: Job) -> Path:
    return job.run.with_name(f"{job.script}.{job.arm}.log")


def _started(job: Job, arguments: Sequence[str]) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", f"experiments.{job.script}", job.arm, *arguments]
    # By default the first process would take most of a GPU's memory.
    environment = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", **os.environ}
    paths = [str(ROOT.parent), *filter(None, [os.environ.get("PYTHONPATH")])]
    _log(job).parent.mkdir(parents=True, exist_ok=True)
    with _log(job).open("ab") as log:
        # In its own session it gets one signal, from here. After a second it would not save.
        return subprocess.Popen(
            command,
            stdout=log,
            stderr=log,
            env=environment | {"PYTHONPATH": os.pathsep.join(paths)},
            start_new_session=True,
        )


def main(argv: Sequence[str] | None = None) -> int:
    """The command line."""
    began = time.monotonic()
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("patterns", nargs="*", metavar="SCRIPT[:ARM]", help="such as 'madgan.stacked:*gan'")
    add("--minutes", type=float, help="stop after this long; without it, only list the runs")
    add("--workers", type=int, default=4, help="the processes that share the device (default: 4)")
    add_folders(parser)
    options = parser.parse_args(argv)
    if options.workers < 1 or not (options.minutes is None or options.minutes > 0):
        parser.error("--minutes and --workers must be positive")
    results, sources = options.results or RESULTS, Sources.of(options.data)
    try:
        jobs, obstacles = plan(options.patterns or ["*"], sources, options.runs, results)
    except MadganError as error:
        parser.error(str(error))
    rows = ([job.name, f"{job.minutes:,.1f}"] for job in jobs)
    table = markdown(["missing", "H100 minutes, guessed"], rows) if jobs else "Nothing to run."
    print(table, *(f"left out: {obstacle}" for obstacle in obstacles), sep="\n", flush=True)
    if options.minutes is None:
        return 0
    arguments = ["--budget=paper", f"--runs={options.runs}", f"--results={results}"]
    arguments += [f"--data={text}" for text in options.data]
    seconds = 60 * options.minutes - (time.monotonic() - began)
    return 0 if work(jobs, arguments, options.workers, seconds) else 1


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
