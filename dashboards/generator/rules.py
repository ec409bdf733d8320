"""The recording rules and alerts. Each is by job and run, so a fault gives one alert a run."""

from itertools import pairwise

import yaml

from .promql import CYCLES, INSTRUCTIONS, Not, of_ranks, patience

BY_RUN = "by (job, run)"
LOST = "run:stagelog_lost_ranks:count"
RUNNING = "run:stagelog_running_ranks:count"
PAUSE = "rank:stagelog_pause_seconds:last"
MOVING = "run:stagelog_moving_ranks:count"
BUSY = "rank:stagelog_busy:ratio15m"
IMBALANCE = "run:stagelog_imbalance:ratio15m"
HOST_EXCESS = "host:stagelog_busy_excess:ratio15m"
STEP = "stage:stagelog_step_seconds:mean15m"
SLOWDOWN = "stage:stagelog_step_seconds:to_earlier"
IPC = "run:stagelog_ipc:ratio15m"
IPC_CHANGE = "run:stagelog_ipc:to_earlier"
MEMORY = "run:stagelog_peak_memory_bytes:max"
# Longer than the window of the rates, so that no single stall sets an alert off.
LASTING = "20m"

Rule = dict[str, object]


def rate(metric: str, **labels: str) -> str:
    return f"rate({of_ranks(metric, **labels)}[15m])"


def to_earlier(record: str) -> str:
    """Over the median of the run's last week, less the time that an alert takes to fire."""
    return f"{record} / quantile_over_time(0.5, {record}[7d] offset 40m)"


def lost_ranks() -> str:
    report, interval, finished, ranks, start = (
        f"last_over_time({of_ranks(metric)}[1h])"
        for metric in ("LAST_REPORT", "INTERVAL", "FINISHED", "RANKS", "START")
    )
    silent = f"count {BY_RUN} (time() - {report} > {patience(interval)} and {finished} == 0)"
    # Only in the first hour can a rank that never reported be told from one that finished early.
    age = f"time() - min {BY_RUN} ({start})"
    due = f"{age} > {patience(f'max {BY_RUN} ({interval})')} < 3500"
    unseen = f"max {BY_RUN} ({ranks}) - count {BY_RUN} ({ranks}) > 0"
    return f"{silent} or ({unseen} and {due} and min {BY_RUN} ({finished}) == 0)"


def records() -> dict[str, str]:
    unfinished = f"{of_ranks('FINISHED')} == 0"
    stage = {"thread": "main", "stage": Not("main"), "event": ""}
    seconds, calls = (
        f"avg by (job, run, stage) ({rate(it, **stage)})" for it in ("SECONDS", "CALLS")
    )
    counts = [f"sum {BY_RUN} ({rate('COUNTER', counter=it)})" for it in (INSTRUCTIONS, CYCLES)]
    each = "sum by (job, run, host, rank)"
    waiting = f"{each} ({rate('ACTIVITY_SECONDS', activity='wait')})"
    median = f"quantile {BY_RUN} (0.5, {BUSY})"
    return {
        LOST: lost_ranks(),
        RUNNING: f"count {BY_RUN} ({unfinished}) unless {LOST}",
        PAUSE: f"{of_ranks('LAST_REPORT')} - {of_ranks('LAST_REGION_END')} and {unfinished}",
        MOVING: f"{RUNNING} and max {BY_RUN} ({PAUSE}) < 300",
        BUSY: f"1 - {waiting} / {each} ({rate('ACTIVITY_SECONDS')})",
        IMBALANCE: f"max {BY_RUN} ({BUSY}) - avg {BY_RUN} ({BUSY})",
        HOST_EXCESS: f"min by (job, run, host) ({BUSY}) - on (job, run) group_left () {median}",
        STEP: f"({seconds} > 0.1) / ({calls} * 900 >= 3)",
        SLOWDOWN: to_earlier(STEP),
        IPC: "{} / ({} > 0)".format(*counts),
        IPC_CHANGE: to_earlier(IPC),
        MEMORY: f"max {BY_RUN} ({of_ranks('RANK_PEAK_MEMORY')})",
    }


def alert(name: str, severity: str, query: str, wait: str, summary: str) -> Rule:
    return {
        "alert": f"Stagelog{name}",
        "expr": query,
        "for": wait,
        "labels": {"severity": severity},
        "annotations": {"summary": "Run {{ $labels.run }}: " + summary},
    }


def worst(label: str, record: str) -> str:
    """A template that names the largest of the run's series of one record."""
    query = f"topk(1, {record}{{job=%q, run=%q}})"
    found = f'printf "{query}" $labels.job $labels.run | query'
    return f'{{{{ with {found} }}}}{{{{ . | first | label "{label}" }}}}{{{{ end }}}}'


def stoppages() -> list[Rule]:
    pause = f"min {BY_RUN} ({PAUSE})"
    interval = f"max {BY_RUN} ({of_ranks('INTERVAL')})"
    repeating = f"{BY_RUN} ({of_ranks('REPEATING')} and {PAUSE}) == 1"
    # One rank's first checkpoint looks like a hang, so that takes far longer to count as one.
    unusual = [
        f"min {repeating}",
        f"max {BY_RUN} ({BUSY}) < 0.01",
        f"max {repeating} and {pause} > 3600",
    ]
    hung = [
        f"{pause} > 5 + 30 * {interval}",
        f"{pause} > 4 * max {BY_RUN} ({of_ranks('LONGEST_PAUSE')})",
        f"({' or '.join(unusual)})",
        RUNNING,
    ]
    return [
        # The wait lets ranks report again after Prometheus itself was down.
        alert("RankLost", "critical", LOST, "10s", "{{ $value }} of its ranks went silent."),
        alert(
            "RunHung",
            "critical",
            " and ".join(hung),
            "0s",
            "no rank has ended a region for {{ $value | humanizeDuration }}.",
        ),
    ]


def slowdowns() -> list[Rule]:
    """Causes come before their symptoms, and each keeps those after it quiet."""
    percent = "{{ $value | humanizePercentage }}"
    chain = [
        (
            "SlowHost",
            f"max {BY_RUN} ({HOST_EXCESS}) > 0.15",
            f"the ranks on {worst('host', HOST_EXCESS)} keep the others waiting.",
        ),
        (
            "Imbalance",
            f"{IMBALANCE} > 0.2",
            f"imbalance costs {percent} of the time; rank {worst('rank', BUSY)} waits least.",
        ),
        ("IpcFalling", f"{IPC_CHANGE} < 0.7", f"IPC is {percent} of what it was."),
        (
            "StepsSlower",
            f"max {BY_RUN} ({SLOWDOWN}) > 1.5",
            worst("stage", SLOWDOWN) + ' takes {{ printf "%.1f" $value }} times as long.',
        ),
    ]
    rules = []
    for at, (name, query, summary) in enumerate(chain):
        causes = "".join(f" unless {cause}" for _, cause, _ in chain[:at])
        rules.append(alert(name, "warning", f"{query} and {MOVING}{causes}", LASTING, summary))
    return rules


def troubles() -> list[Rule]:
    hours = [MEMORY, *(f"{MEMORY} offset {hour}h" for hour in (1, 2, 3))]
    growing = [f"{after} > 1.01 * {before}" for after, before in pairwise(hours)]
    value = of_ranks("VALUE")
    not_finite = f"count {BY_RUN} ({value} != {value} or abs({value}) == +Inf)"
    failing = f"count {BY_RUN} (increase({of_ranks('EXPORT_FAILURES')}[10m]) > 0)"
    return [
        alert(
            "MemoryGrowing",
            "warning",
            " and ".join([*growing, RUNNING]),
            "10m",
            "a rank's peak memory has grown for three hours, to {{ $value | humanize1024 }}B.",
        ),
        alert(
            "ValueNotFinite",
            "critical",
            f"{not_finite} and {RUNNING}",
            "1m",
            "a value that it reports is not finite.",
        ),
        alert(
            "ExportFailing",
            "warning",
            f"{failing} and {RUNNING}",
            "15m",
            "deliveries keep failing for {{ $value }} of its ranks' outputs.",
        ),
    ]


def alerts() -> list[Rule]:
    return [*stoppages(), *slowdowns(), *troubles()]


def to_yaml() -> str:
    recorded: list[Rule] = [{"record": name, "expr": query} for name, query in records().items()]
    # In one group the rules run in order, so an alert sees this moment's records.
    groups = {"groups": [{"name": "stagelog", "rules": recorded + alerts()}]}
    heading = "# Generated by `make dashboards`. docs/dashboards.md explains each alert.\n"
    return heading + yaml.safe_dump(groups, sort_keys=False, width=100)
