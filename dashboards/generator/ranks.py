"""One run across its ranks and hosts."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from .page import one_run, page
from .panels import OR_LOG, Column, Panel, bars, chart, rank_map, table
from .promql import FEW_RANKS, RUN

SPREAD = {"minimum": "min", "mean": "avg", "maximum": "max"}


def build() -> Dashboard:
    compute = RUN.share_over_time("rank", "compute")
    # A rate falls off at a run's two ends. Dividing by that of wall time on a few ranks mends it,
    # and reads a quarter of the series that a share on each rank would.
    computing = RUN.rate("ACTIVITY_SECONDS", activity="compute")
    clock = f"scalar(max(sum by (rank) ({RUN.rate('ACTIVITY_SECONDS', rank=FEW_RANKS)})))"
    memory = RUN.current("RANK_PEAK_MEMORY")
    peak = RUN.last("RANK_PEAK_MEMORY")
    no_memory = "The run has no report in this time range, or its system gives no peak memory."
    no_memory += OR_LOG
    panels: list[Panel] = [
        rank_map(
            "Ranks over time",
            "Each rank's share of computing. A row that is higher than the rest makes those wait.",
            compute,
        ),
        chart(
            "Computing: minimum, mean and maximum",
            "Over ranks. The gap between mean and maximum is time that imbalance costs.",
            "percentunit",
            {legend: f"{function}({computing}) / {clock}" for legend, function in SPREAD.items()},
        ).max(1),
        bars(
            "Ranks that wait least",
            "Their share of waiting. The others are likely to be waiting for these.",
            "percentunit",
            f"sort(bottomk(12, {RUN.share('rank, host', 'wait')}))",
            "rank {{rank}} on {{host}}",
        ),
        chart(
            "Computing by host",
            "The share of computing on each host. One above the rest is slow, or has more work.",
            "percentunit",
            {"{{host}}": RUN.share_over_time("host", "compute")},
        ).max(1),
        chart(
            "Peak memory: minimum, mean and maximum",
            "Over ranks, of the most resident memory so far.",
            "bytes",
            {legend: f"{function}({memory})" for legend, function in SPREAD.items()},
            no_memory,
        ),
        table(
            "Hosts",
            "Shares of their ranks' time so far, and the sum of those ranks' peak memory.",
            [
                Column("Compute", "percentunit", RUN.share("host", "compute")),
                Column("Wait", "percentunit", RUN.share("host", "wait")),
                Column("I/O", "percentunit", RUN.share("host", "io")),
                Column("Ranks", "none", f"count by (host) ({RUN.each('RANKS')})"),
                Column("Peak memory", "bytes", f"sum by (host) ({peak})"),
            ],
        ),
    ]
    return page("ranks", "Across ranks", "Who makes the others wait.", one_run(), panels).build()
