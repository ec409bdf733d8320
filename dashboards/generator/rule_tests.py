"""`promtool` tests of the rules: made-up runs, and the only alert that each may ever raise."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import yaml

from . import rules
from .promql import FOLDER, select

MINUTES = 215
FAULT = 110
HOSTS = ["ash", "ash", "elm", "elm"]
RUN = 'a "run"'


@dataclass
class Minute:
    """What one rank does in one minute."""

    rank: int
    number: int
    reports: bool = True
    finished: bool = False
    steps: int = 6
    repeating: bool = True
    waiting: float = 0.1
    ipc: float = 2
    memory: float = 2**30
    value: str = "0.5"
    failures: int = 0


# Changes a healthy minute.
Story = Callable[[Minute], dict[str, object]]


def from_fault(ranks: tuple[int, ...] = (0, 1, 2, 3), last: int = MINUTES, **what: object) -> Story:
    return lambda it: what if FAULT <= it.number < FAULT + last and it.rank in ranks else {}


def together(*stories: Story) -> Story:
    return lambda it: {name: what for story in stories for name, what in story(it).items()}


def finishing(it: Minute) -> dict[str, object]:
    return {"finished": it.number == FAULT, "reports": it.number <= FAULT}


def first_checkpoint(minutes: int) -> Story:
    """Rank 0 is somewhere new, while the others wait where they often have."""
    return together(
        from_fault(last=minutes, steps=0),
        from_fault((0,), last=minutes, repeating=False),
        from_fault((1, 2, 3), last=minutes, waiting=1),
    )


STUCK = together(from_fault(steps=0), from_fault((0, 2, 3), waiting=1))
SLOWER = from_fault(steps=3)

# Each alert's story, the minute at which it fires, and what it says then.
FIRING: list[tuple[str, Story, int, str]] = [
    (
        "RankLost",
        together(STUCK, from_fault((1,), reports=False)),
        121,
        "1 of its ranks went silent.",
    ),
    ("RankLost", from_fault(reports=False), 121, "4 of its ranks went silent."),
    ("RankLost", lambda it: {"reports": it.rank != 3}, 12, "1 of its ranks went silent."),
    ("RunHung", STUCK, 140, "no rank has ended a region for 31m 0s."),
    (
        "RunHung",
        from_fault(steps=0, repeating=False, waiting=1),
        140,
        "no rank has ended a region for 31m 0s.",
    ),
    ("RunHung", first_checkpoint(MINUTES), 180, "no rank has ended a region for 1h 11m 0s."),
    ("StepsSlower", SLOWER, 150, "flow takes 2.0 times as long."),
    (
        "Imbalance",
        together(SLOWER, from_fault((0, 1, 3), waiting=0.6)),
        150,
        "imbalance costs 37.5% of the time; rank 2 waits least.",
    ),
    (
        "SlowHost",
        together(SLOWER, from_fault((0, 1), waiting=0.6), from_fault((2, 3), ipc=0.5)),
        150,
        "the ranks on elm keep the others waiting.",
    ),
    ("IpcFalling", from_fault(steps=3, ipc=1), 150, "IPC is 50% of what it was."),
    (
        "MemoryGrowing",
        lambda it: {"memory": 2**30 + it.rank * it.number * 2**20},
        200,
        "a rank's peak memory has grown for three hours, to 1.586GiB.",
    ),
    ("ValueNotFinite", from_fault(value="NaN"), 112, "a value that it reports is not finite."),
    (
        "ValueNotFinite",
        from_fault((1,), value="-Inf"),
        112,
        "a value that it reports is not finite.",
    ),
    (
        "ExportFailing",
        from_fault(failures=1),
        130,
        "deliveries keep failing for 4 of its ranks' outputs.",
    ),
]

# For each alert, what comes closest to it and is no fault.
QUIET: list[tuple[str, Story]] = [
    ("RankLost", finishing),
    ("RankLost", lambda it: finishing(it) if it.rank == 3 else {}),
    ("RankLost", from_fault(last=4, reports=False)),
    ("RunHung", together(from_fault(steps=0, repeating=False), from_fault((1, 2, 3), waiting=1))),
    ("RunHung", first_checkpoint(12)),
    ("RunHung", lambda it: {"steps": 0, "repeating": False}),
    ("RunHung", lambda it: {"steps": int(it.number in (1, 20, 80, 190))}),
    ("StepsSlower", from_fault(last=12, steps=1)),
    ("Imbalance", from_fault(waiting=0.7)),
    ("SlowHost", from_fault((0, 1), last=10, waiting=0.9)),
    ("IpcFalling", from_fault(ipc=1.7)),
    ("MemoryGrowing", lambda it: {"memory": 2**30 * (1 + min(it.number, 50))}),
    ("ValueNotFinite", from_fault(value="1e300")),
    ("ExportFailing", from_fault(last=1, failures=1)),
]


def samples(rank: int, story: Story) -> Iterator[dict[str, object] | None]:
    """The rank's series at each minute, as its ledger would publish them."""
    calls, waited, instructions, failures, last_end, longest = 0, 0.0, 0.0, 0, 0, 0
    for number in range(MINUTES):
        it = Minute(rank, number)
        vars(it).update(story(it))
        now = 60 * number
        if number > 0:
            calls, waited = calls + it.steps, waited + 60 * it.waiting
            instructions, failures = instructions + 60 * it.ipc, failures + it.failures
        if it.steps:
            last_end, longest = now, max(longest, now - 60 - last_end)

        def of(metric: str, **labels: str) -> str:
            return select(metric, job="j", run=RUN, rank=str(rank), host=HOSTS[rank], **labels)

        flow = {"thread": "main", "stage": "flow"}
        report: dict[str, object] = {
            of("RANKS"): len(HOSTS),
            of("START"): 0,
            of("INTERVAL"): 60,
            of("FINISHED"): int(it.finished),
            of("LAST_REPORT"): now,
            of("LAST_REGION_END"): last_end,
            of("LONGEST_PAUSE"): longest,
            of("REPEATING"): int(it.repeating),
            of("CALLS", **flow): calls,
            of("SECONDS", **flow): now,
            of("ACTIVITY_SECONDS", activity="wait"): waited,
            of("ACTIVITY_SECONDS", activity="compute"): now - waited,
            of("COUNTER", **flow, counter="instructions:u"): instructions,
            of("COUNTER", **flow, counter="cycles:u"): now,
            of("RANK_PEAK_MEMORY"): it.memory,
            of("VALUE", name="residual"): it.value,
            of("EXPORT_FAILURES", output="OTLP"): failures,
        }
        yield report if it.reports else None


def input_series(story: Story) -> Iterator[dict[str, str]]:
    for rank in range(len(HOSTS)):
        reports = list(samples(rank, story))
        for series in next(filter(None, reports), {}):
            values = (str(report[series]) if report else "_" for report in reports)
            yield {"series": series, "values": " ".join(values)}


def test(name: str, story: Story, minute: int, summary: str | None) -> dict[str, object]:
    name = f"Stagelog{name}"
    (labels,) = (rule["labels"] for rule in rules.alerts() if rule["alert"] == name)
    assert isinstance(labels, dict)
    alert = {
        "exp_labels": {"job": "j", "run": RUN, **labels},
        "exp_annotations": {"summary": f"Run {RUN}: {summary}"},
    }
    # A lost rank is forgotten after an hour, and the ranks that wait for it then count as hung.
    until = FAULT + 58 if name == "StagelogRankLost" and summary else MINUTES - 1
    ever = 'count by (alertname) (count_over_time(ALERTS{alertstate="firing"}[1d]))'
    once = [{"labels": f'{{alertname="{name}"}}', "value": 1}] if summary else []
    return {
        "name": f"{name} {'fires' if summary else 'stays quiet'}",
        "interval": "1m",
        "input_series": list(input_series(story)),
        "alert_rule_test": [
            {"eval_time": f"{minute}m", "alertname": name, "exp_alerts": [alert] if summary else []}
        ],
        "promql_expr_test": [{"expr": ever, "eval_time": f"{until}m", "exp_samples": once}],
    }


def run() -> int:
    """Gives promtool's exit status."""
    for cases in (FIRING, QUIET):
        assert {f"Stagelog{case[0]}" for case in cases} == {it["alert"] for it in rules.alerts()}
    tests = [test(*case) for case in FIRING] + [test(*case, 160, None) for case in QUIET]
    suite = {"rule_files": [str(FOLDER.resolve() / "rules/rules.yml")], "tests": tests}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "tests.yml")
        path.write_text(yaml.safe_dump(suite, width=10**6), encoding="utf-8")
        return subprocess.run(["promtool", "test", "rules", path], check=False).returncode
