"""What stagelog itself loses and costs in one run."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from .page import one_run, page
from .panels import Panel, chart, figure
from .promql import RUN


def count(title: str, description: str, metric: str) -> Panel:
    return figure(title, description, "short", RUN.or_zero(f"sum({RUN.each(metric)})"))


def build() -> Dashboard:
    seconds = f"sum({RUN.each('ACTIVITY_SECONDS')})"
    cpu = (
        "CPU time of the threads that take, store and send reports, as a share of one core a rank."
    )
    failures = f"sum by (output) ({RUN.current('EXPORT_FAILURES')})"
    none = f'label_replace(0 * count({RUN.current("RANKS")}), "output", "none", "", "")'
    panels = [
        figure("Overhead", cpu, "percentunit", f"sum({RUN.each('OWN_CPU')}) / {seconds}"),
        figure(
            "Calls a second",
            "Of each rank. Times the cost of a call, it is the recorder's overhead.",
            "short",
            f"sum({RUN.each('CALLS')}) / {seconds}",
        ),
        count(
            "Failed deliveries", "To the run directory or a backend, for good.", "EXPORT_FAILURES"
        ),
        count(
            "Dropped spans", "Spans of traces that were lost. Totals never are.", "DROPPED_SPANS"
        ),
        count("Dropped values", "Reports of values past the limit on names.", "DROPPED_VALUES"),
        figure(
            "Unlisted names",
            "The most names of any rank that have no series, and count as `other`.",
            "short",
            f"max({RUN.each('UNLISTED')})",
        ),
        chart(
            "Overhead over time",
            cpu,
            "percentunit",
            {"mean": f"avg({RUN.rate('OWN_CPU')})", "maximum": f"max({RUN.rate('OWN_CPU')})"},
        ),
        chart(
            "Ranks reporting",
            "The ranks whose reports arrive, of all that the run has.",
            "none",
            {"arriving": f"count({RUN.current('RANKS')})", "all": f"max({RUN.current('RANKS')})"},
        ),
        chart(
            "Failed deliveries by output",
            "So far. What a backend missed is in the run directory, for `stagelog push`.",
            "short",
            {"{{output}}": f"{failures} or on () {none}"},
        ),
        chart(
            "Dropped spans over time",
            "So far, of all ranks.",
            "short",
            {"spans": f"sum({RUN.current('DROPPED_SPANS')})"},
        ),
    ]
    description = "What stagelog itself loses and costs."
    return page("health", "stagelog's health", description, one_run(), panels).build()
