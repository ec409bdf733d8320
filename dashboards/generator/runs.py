"""Every run in the time range."""

from collections.abc import Callable

from grafana_foundation_sdk.models.dashboard import Dashboard

from .page import link, page
from .panels import Column, Panel, chart, figure, overrides, table
from .promql import FIRST_RANKS, Matching, Not, patience, select

EMPTY = "No run reported in this time range. Widen it, or see docs/export.md."
STATES = {"finished": "blue", "running": "green", "lost": "red"}


# Reading every rank of a wide run for a week would take too long.
SAMPLE = Matching(f"{FIRST_RANKS}|.+00|")


def last(metric: str, **labels: str) -> str:
    return f"last_over_time({select(metric, rank=SAMPLE, **labels)}[$__range])"


def lately(metric: str) -> str:
    return f"last_over_time({select(metric)}[1h])"


def rank_state(read: Callable[[str], str]) -> str:
    """A place in STATES."""
    silent = f"time() - {read('LAST_REPORT')} > bool {patience(read('INTERVAL'))}"
    return f"(1 - {read('FINISHED')}) * (1 + ({silent}))"


def build() -> Dashboard:
    # Totals that were pushed without ranks have no interval.
    each = f"{rank_state(lately)} or {rank_state(last)} or 0 * {last('FINISHED')}"
    state = f"max by (job, run) ({each})"
    texts = {str(at): {"text": name, "color": STATES[name]} for at, name in enumerate(STATES)}
    shown: dict[str, object] = {
        "mappings": [{"type": "value", "options": texts}],
        "custom.cellOptions": {"type": "color-text"},
    }
    start = f"floor(1000 * min by (job, run) ({last('START')}))"
    end = f"ceil(1000 * max by (job, run) ({last('LAST_REPORT')}))"
    seconds = f"sum by (job, run) ({last('ACTIVITY_SECONDS')})"
    waiting = f"sum by (job, run) ({last('ACTIVITY_SECONDS', activity='wait')})"
    steps = select("CALLS", rank="0", thread="main", stage=Not("main"), event="")
    columns = [
        Column("Started", "dateTimeAsIso", start),
        Column("State", "none", state, shown),
        Column("Ranks", "none", f"max by (job, run) ({last('RANKS')} > 0)"),
        Column("Reported", "dateTimeFromNow", end),
        Column("Wall time", "dtdurations", f"({end} - {start}) / 1000 and {seconds}"),
        Column("Steps", "locale", f"max by (job, run) (last_over_time({steps}[$__range]))"),
        Column("Efficiency", "percentunit", f"1 - {waiting} / {seconds}"),
    ]
    runs = table(
        "Runs",
        "Click a run to open it over its own time. Steps are rank 0's calls of its most called "
        "stage. Efficiency is the share of time that was not waiting, on the first 64 ranks and "
        "every hundredth.",
        columns,
        EMPTY,
    )
    since = "var-run=${__data.fields.run:percentencode}&from=${__data.fields.Started.numeric}"
    links = [
        link("Open", "run", since + "&to=${__data.fields.Reported.numeric}"),
        link("Follow", "run", since + "&to=now"),
    ]
    runs.height(14).override_by_name("run", overrides({"links": links}))
    meanings = {
        "running": "Runs with an unfinished rank, and none that is lost.",
        "finished": "Runs whose ranks have all sent their final totals.",
        "lost": "Runs with a rank that has not finished, and has missed ten reports.",
    }
    counts = [
        figure(name.title(), text, "none", f"sum({state} == bool {[*STATES].index(name)})", EMPTY)
        for name, text in meanings.items()
    ]
    progress = chart(
        "Progress",
        "Rank 0's calls of its most called stage.",
        "short",
        {"{{run}}": f"max by (run) (last_over_time({steps}[$__rate_interval]))"},
        "No run in this time range has stages.",
        spacing="1s",
    )
    panels: list[Panel] = [
        *(count.span(8) for count in counts),
        runs,
        progress.span(24).span_nulls(True),
    ]
    return page("runs", "Runs", "Running, finished and lost runs.", [], panels, "now-30d").build()
