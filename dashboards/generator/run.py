"""Where one run's time goes."""

from grafana_foundation_sdk.builders.common import ScaleDistributionConfig
from grafana_foundation_sdk.models.common import ScaleDistribution
from grafana_foundation_sdk.models.dashboard import Dashboard

from .page import one_run, page
from .panels import OR_LOG, Panel, bars, chart, figure, shares
from .promql import RUN, Not


def headline() -> list[Panel]:
    finished = f"sum({RUN.each('FINISHED')})"
    efficiency = "The share of all ranks' time that was not waiting for other ranks."
    return [
        figure("Ranks", "The ranks that have reported, or that a log has.", "none", RUN.ranks()),
        figure("Finished", "The ranks that have sent their final totals.", "none", finished),
        figure("Wall time", "The mean over ranks.", "s", RUN.wall()),
        figure("Efficiency", efficiency, "percentunit", RUN.efficiency()),
    ]


def totals() -> list[Panel]:
    events = RUN.mean("stage, event", "SELF_SECONDS", thread="main", event=Not(""))
    whole = RUN.last("SECONDS", thread="main", event=Not(""))
    stages = RUN.last("SECONDS", thread="main", stage=Not("main"), event="")
    slowest = f"max by (stage, event) ({whole}) or on () max by (stage) ({stages})"
    return [
        bars(
            "Time by stage",
            "The main thread's mean over ranks, by innermost stage. It adds up to the wall time, "
            "though Cactus's time bins need not.",
            "s",
            f"sort_desc({RUN.mean('stage', 'STAGE_SECONDS')})",
            "{{stage}}",
        ),
        bars(
            "Top events by self time",
            "The main thread's mean over ranks. `other` holds events past the budget of series.",
            "s",
            f"sort_desc(topk(12, {events}))",
            "{{stage}} / {{event}}",
            "The run has recorded no event by the end of this time range, or is a log without "
            "self times.",
        ),
        bars(
            "Top events with what they call",
            "The slowest rank's; of a log, the mean if it gives one. Events overlap. Past 64 "
            "ranks an event has only self time, so this shows the stages.",
            "s",
            f"sort_desc(topk(12, {slowest}))",
            "{{stage}} / {{event}}",
            "The run has recorded no event by the end of this time range." + OR_LOG,
        ).span(24),
    ]


def build() -> Dashboard:
    stage = {"thread": "main", "stage": Not("main"), "event": ""}
    seconds, calls = (f"sum by (stage) ({RUN.rate(it, **stage)})" for it in ("SECONDS", "CALLS"))
    values = {"{{name}}": f"max by (name) ({RUN.current('VALUE')})"}
    no_values = "The program calls no `stagelog::value`, or not in this time range." + OR_LOG
    compute = RUN.share("rank", "compute")
    some_io = RUN.last("ACTIVITY_SECONDS", activity="io")
    panels = [
        *headline(),
        figure(
            "Load balance",
            "The ranks' mean share of computing, over the largest. 100% is even.",
            "percentunit",
            f"avg({compute}) / max({compute})",
        ),
        figure("File I/O", "The mean over ranks.", "s", f"avg({some_io})"),
        *totals(),
        shares("Stages over time", "Of all ranks' time.", "stage", RUN.rate("STAGE_SECONDS")),
        shares(
            "Compute, wait and I/O",
            "Of all ranks' time. Waiting is for other ranks.",
            "activity",
            RUN.rate("ACTIVITY_SECONDS"),
        ),
        chart(
            "Step time",
            "The mean length of a stage's calls. A dot is a traced call: click it for its trace.",
            "s",
            {"{{stage}}": f"{seconds} / ({calls} > 0)"},
            "No stage began in this time range." + OR_LOG,
            exemplars=True,
        ).span(24),
        chart(
            "Values", "The largest over ranks of each reported value.", "none", values, no_values
        ),
        chart(
            "Values on a log scale",
            "The same, for residuals. Only those above zero show.",
            "sci",
            {legend: f"{query} > 0" for legend, query in values.items()},
            no_values,
            from_zero=False,
        ).scale_distribution(ScaleDistributionConfig().type(ScaleDistribution.LOG).log(10)),
    ]
    return page("run", "One run", "Where one run's time goes.", one_run(), panels).build()
