"""One run's totals, and a row for each rank."""

from grafana_foundation_sdk.builders.dashboard import Row
from grafana_foundation_sdk.models.dashboard import Dashboard

from .counters import NO_FLOPS, OR_RANGE
from .page import choice, link, one_run, page
from .panels import OR_LOG, Column, chart, overrides, shares, table
from .promql import FIRST_RANKS, RUN, Matching, Variable
from .run import headline, totals


def total(metric: str, **labels: str) -> str:
    return f"sum by (rank, host) ({RUN.each(metric, **labels)})"


def rank_row() -> Row:
    rank = Variable("rank")
    waits = RUN.rate("WAIT_SECONDS", rank=rank, thread="main")
    panels = [
        shares(
            "Share of time by stage", "Of this rank.", "stage", RUN.rate("STAGE_SECONDS", rank=rank)
        ),
        chart(
            "Waiting for other ranks",
            "The share of this rank's time in each wait.",
            "percentunit",
            {"{{event}}": f"sum by (event) ({waits})"},
            "This rank has not waited." + OR_RANGE + OR_LOG,
        ),
        chart(
            "Flop rate",
            "Of this rank. The stages add up.",
            "flops",
            {"{{stage}}": f"sum by (stage) ({RUN.rate('FLOPS', rank=rank)})"},
            NO_FLOPS + OR_RANGE,
        ),
    ]
    row = Row("Rank $rank").id(100).repeat("rank")
    for number, panel in enumerate(panels, 101):
        row.with_panel(panel.id(number).span(8).height(7))
    return row


def build() -> Dashboard:
    by_rank = table(
        "Totals by rank",
        "Click a rank to have only its row below.",
        [
            Column("Compute", "s", total("ACTIVITY_SECONDS", activity="compute")),
            Column("Wait", "s", total("ACTIVITY_SECONDS", activity="wait")),
            Column("I/O", "s", total("ACTIVITY_SECONDS", activity="io")),
            Column("Flops", "short", total("FLOPS")),
            Column("Finished", "bool_yes_no", total("FINISHED")),
        ],
    )
    only = "${run:queryparam}&var-rank=${__data.fields.rank:percentencode}&${__url_time_range}"
    by_rank.override_by_name("rank", overrides({"links": [link("Show", "overview", only)]}))
    # A thousand rows would stall a browser. Any other rank can be typed in.
    listed = RUN.select("RANKS", rank=Matching(FIRST_RANKS))
    ranks = choice("rank", "Ranks", f"label_values({listed}, rank)")
    ranks.multi(True).include_all(True).allow_custom_value(True)
    panels = [*(panel.span(6) for panel in headline()), *totals(), by_rank]
    description = "One run's totals, and a row for each of its first 64 ranks."
    board = page("overview", "Overview", description, [*one_run(), ranks], panels)
    return board.with_row(rank_row()).build()
