"""The kinds of panel. Each has a description, a unit, and a text for when it is empty."""

from dataclasses import dataclass, field
from typing import TypeVar

from grafana_foundation_sdk.builders import bargauge, common, heatmap, prometheus, stat, timeseries
from grafana_foundation_sdk.builders import dashboard as builders
from grafana_foundation_sdk.builders import table as tables
from grafana_foundation_sdk.models import common as choices
from grafana_foundation_sdk.models import dashboard as models
from grafana_foundation_sdk.models.heatmap import HeatmapColorMode
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

DATASOURCE = choices.DataSourceRef(type_val="prometheus", uid="${datasource}")
OR_LOG = " Or it is a log, which does not give this."
NO_RUN = "The run has no report before the end of this time range." + OR_LOG
NOT_IN_RANGE = "The run has under two reports in this time range: open it from Runs." + OR_LOG

Panel = stat.Panel | bargauge.Panel | timeseries.Panel | tables.Panel | heatmap.Panel
P = TypeVar("P", stat.Panel, bargauge.Panel, timeseries.Panel, tables.Panel, heatmap.Panel)


def _described(panel: P, title: str, description: str, unit: str, empty: str) -> P:
    # Not every kind of panel shows `no_value`, so the description says it too.
    panel.title(title).description(f"{description}\n\nIf empty: {empty}")
    return panel.datasource(DATASOURCE).unit(unit).no_value(empty)


def _query(name: str, query: str, legend: str = "") -> prometheus.Dataquery:
    target = prometheus.Dataquery().ref_id(name).datasource(DATASOURCE).expr(query)
    return target.legend_format(legend) if legend else target


def _one_colour() -> builders.FieldColor:
    return builders.FieldColor().mode(models.FieldColorModeId.FIXED).fixed_color("blue")


def figure(title: str, description: str, unit: str, query: str, empty: str = NO_RUN) -> stat.Panel:
    panel = _described(stat.Panel(), title, description, unit, empty).span(4).height(4)
    panel.graph_mode(choices.BigValueGraphMode.NONE).color_mode(choices.BigValueColorMode.NONE)
    panel.reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
    return panel.with_target(_query("A", query).instant())


def bars(
    title: str, description: str, unit: str, query: str, legend: str, empty: str = NO_RUN
) -> bargauge.Panel:
    panel = _described(bargauge.Panel(), title, description, unit, empty).span(12).height(9)
    panel.orientation(choices.VizOrientation.HORIZONTAL).min(0).color_scheme(_one_colour())
    panel.display_mode(choices.BarGaugeDisplayMode.BASIC)
    panel.reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
    return panel.with_target(_query("A", query, legend).instant())


def chart(
    title: str,
    description: str,
    unit: str,
    queries: dict[str, str],
    empty: str = NOT_IN_RANGE,
    *,
    exemplars: bool = False,
    from_zero: bool = True,
    spacing: str = "${spacing}s",
) -> timeseries.Panel:
    """`queries` are by their legend."""
    panel = _described(timeseries.Panel(), title, description, unit, empty).span(12).height(9)
    panel.max_data_points(240)
    if from_zero:
        panel.axis_soft_min(0)
    panel.legend(common.VizLegendOptions().show_legend(True))
    panel.tooltip(common.VizTooltipOptions().mode(choices.TooltipDisplayMode.MULTI))
    for name, (legend, query) in zip("ABCDEF", queries.items(), strict=False):
        target = _query(name, query, legend).range().interval(spacing)
        panel.with_target(target.exemplar(exemplars))
    return panel


def shares(title: str, description: str, by: str, rate: str) -> timeseries.Panel:
    """Parts of a whole, stacked."""
    query = f"sum by ({by}) ({rate}) / on () group_left () sum({rate})"
    panel = chart(title, description, "percentunit", {f"{{{{{by}}}}}": query}).max(1)
    return panel.fill_opacity(60).stacking(
        common.StackingConfig().mode(choices.StackingMode.NORMAL)
    )


def rank_map(title: str, description: str, query: str) -> heatmap.Panel:
    """A share, with a row for each rank."""
    panel = _described(heatmap.Panel(), title, description, "percentunit", NOT_IN_RANGE)
    panel.span(24).height(12).max_data_points(100).calculate(False).cell_gap(0)
    colours = heatmap.HeatmapColorOptions().mode(HeatmapColorMode.SCHEME).scheme("Viridis")
    colours.steps(64).exponent(0.5).min(0).max(1)
    panel.color(colours).cell_values(heatmap.CellValues().unit("percentunit"))
    panel.y_axis(heatmap.YAxisConfig().axis_label("rank").unit("none").decimals(0))
    panel.filter_values(heatmap.FilterValueRange().le(-1))
    return panel.with_target(_query("A", query, "{{rank}}").range().interval("${spacing}s"))


@dataclass
class Column:
    name: str
    unit: str
    query: str
    properties: dict[str, object] = field(default_factory=dict)


def table(title: str, description: str, columns: list[Column], empty: str = NO_RUN) -> tables.Panel:
    """A row for each set of labels, sorted by the first column."""
    panel = _described(tables.Panel(), title, description, "none", empty).span(24).height(10)
    names = {}
    for name, column in zip("ABCDEFGHIJ", columns, strict=False):
        panel.with_target(_query(name, column.query).instant().format(PromQueryFormat.TABLE))
        names[f"Value #{name}"] = column.name
        properties = {"unit": column.unit, "noValue": "-", **column.properties}
        panel.override_by_name(column.name, overrides(properties))
    # Without their times, rows join on their labels alone.
    steps: dict[str, object] = {
        "filterFieldsByName": {"exclude": {"names": ["Time"]}},
        "merge": {},
        "organize": {"renameByName": names},
    }
    for name, options in steps.items():
        panel.with_transformation(models.DataTransformerConfig(id_val=name, options=options))
    return panel.sort_by([common.TableSortByFieldState().display_name(columns[0].name).desc(True)])


def overrides(properties: dict[str, object]) -> list[models.DynamicConfigValue]:
    return [models.DynamicConfigValue(name, value) for name, value in properties.items()]
