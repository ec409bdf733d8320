"""Two runs side by side."""

from collections.abc import Callable

from grafana_foundation_sdk.models.dashboard import Dashboard

from .page import page, run_variables
from .panels import Column, Panel, figure, table
from .promql import RUN, Not, Run

BASE = Run("base")
EMPTY = "Neither run has a report before the end of this time range, or both are logs without this."


def both(title: str, description: str, unit: str, query: Callable[[Run], str]) -> list[Panel]:
    runs = {"base": BASE, "run": RUN}
    return [figure(f"{title}: {name}", description, unit, query(run)) for name, run in runs.items()]


def change(title: str, description: str, query: Callable[[Run], str]) -> Panel:
    before, after = query(BASE), query(RUN)
    columns = [
        Column("Base", "s", before),
        Column("Run", "s", after),
        Column("Change", "percentunit", f"({after}) / ({before} > 0) - 1"),
    ]
    return table(title, description, columns, EMPTY)


def build() -> Dashboard:
    panels = [
        *both("Wall time", "The mean over ranks.", "s", Run.wall),
        *both("Ranks", "The ranks that have reported, or that a log has.", "none", Run.ranks),
        *both(
            "Efficiency", "The share of time that was not waiting.", "percentunit", Run.efficiency
        ),
        change(
            "Time by stage",
            "The main thread's mean over ranks.",
            lambda run: run.mean("stage", "STAGE_SECONDS"),
        ).span(12),
        change(
            "Compute, wait and I/O",
            "The main thread's mean over ranks.",
            lambda run: run.mean("activity", "ACTIVITY_SECONDS"),
        ).span(12),
        change(
            "Events by self time",
            "The main thread's mean over ranks. `other` holds events past the budget of series.",
            lambda run: run.mean("stage, event", "SELF_SECONDS", thread="main", event=Not("")),
        ).height(16),
    ]
    variables = [*run_variables(BASE, "Base"), *run_variables(RUN, "Run")]
    description = "Two runs side by side."
    return page("compare", "Two runs", description, variables, panels).build()
