"""What the dashboards share: variables, links and layout."""

from collections.abc import Sequence

from grafana_foundation_sdk.builders import dashboard as builders
from grafana_foundation_sdk.models import dashboard as models

from .panels import DATASOURCE, Panel
from .promql import FEW_RANKS, RUN, Matching, Run, select

# As long as the compose stack keeps samples.
KEPT_SECONDS = 90 * 24 * 3600
# Narrow runs report this often before their first interval is over.
EARLY_REPORTS = 5


def choice(name: str, label: str, query: str) -> builders.QueryVariable:
    variable = builders.QueryVariable(name).label(label).datasource(DATASOURCE).query(query)
    variable.refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
    return variable.sort(models.VariableSort.NATURAL_ASC)


def _seconds(name: str, description: str, query: str, default: int) -> builders.QueryVariable:
    variable = choice(name, name, f"query_result({query} or vector({default}))")
    variable.description(description).regex(r"/ (\d+) \d+$/")
    variable.current(models.VariableOption(text=str(default), value=str(default)))
    return variable.hide(models.VariableHide.HIDE_VARIABLE)


def run_variables(run: Run, label: str) -> list[builders.QueryVariable]:
    last = f"last_over_time({run.select('LAST_REPORT')}[{KEPT_SECONDS}s])"
    # Unlike `label_values`, this lists runs that lie before the time range.
    names = f"last_over_time({select('RANKS', rank=Matching('[01]|'))}[{KEPT_SECONDS}s])"
    query = f"query_result(count by (run) ({names}))"
    return [
        choice(run.variable, label, query).regex(r'/^\{run="(.*)"\} /'),
        _seconds(
            f"{run.variable}_reach",
            "How far back every rank's last report lies. Totals read no more than that.",
            f"ceil(clamp_min(time() - min({last}), 0) + 300)",
            KEPT_SECONDS,
        ),
    ]


def _spacing() -> builders.QueryVariable:
    reports = f"{RUN.select('LAST_REPORT', rank=FEW_RANKS)}[{KEPT_SECONDS}s]"
    span = f"max_over_time({reports}) - min_over_time({reports})"
    gaps = f"clamp_min(count_over_time({reports}) - {EARLY_REPORTS}, 1)"
    return _seconds(
        "spacing",
        "The time between reports, which is long in a pushed run. Rates span four of these.",
        f"clamp_min(round(max(({span}) / {gaps})), 1)",
        10,
    )


def one_run() -> list[builders.QueryVariable]:
    return [*run_variables(RUN, "Run"), _spacing()]


def page(
    name: str,
    title: str,
    description: str,
    variables: list[builders.QueryVariable],
    panels: Sequence[Panel],
    since: str = "now-6h",
) -> builders.Dashboard:
    board = builders.Dashboard(title).uid(f"stagelog-{name}").description(description)
    board.tags(["stagelog"]).time(since, "now").refresh("1m")
    board.tooltip(models.DashboardCursorSync.CROSSHAIR)
    others = builders.DashboardLink("stagelog").type(models.DashboardLinkType.DASHBOARDS)
    board.link(others.tags(["stagelog"]).include_vars(True).keep_time(True))
    board.with_variable(builders.DatasourceVariable("datasource").label("Data").type("prometheus"))
    for variable in variables:
        board.with_variable(variable)
    for number, panel in enumerate(panels, 1):
        board.with_panel(panel.id(number))
    return board


def link(title: str, name: str, parameters: str) -> dict[str, str]:
    """A link from a table's cell to another dashboard."""
    return {"title": title, "url": f"/d/stagelog-{name}?${{datasource:queryparam}}&{parameters}"}
