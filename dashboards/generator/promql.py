"""Selectors, with every metric and label checked against the catalogue."""

import json
from pathlib import Path

FOLDER = Path(__file__).parent.parent
CATALOGUE = json.loads((FOLDER / "catalogue.json").read_text(encoding="utf-8"))


class Matching(str):
    """A label's regular expression."""


class Not(str):
    """What a label must not be."""


class Variable(str):
    """The name of the Grafana variable that holds a label's value."""


INSTRUCTIONS = Matching("(instructions|PAPI_TOT_INS)(:u|:uk)?")
CYCLES = Matching("(cycles|cpu-cycles|PAPI_TOT_CYC)(:u|:uk)?")
FEW_RANKS = Matching("[0-3]")
FIRST_RANKS = "[1-5]?[0-9]|6[0-3]"


def matcher(label: str, value: str) -> str:
    if isinstance(value, Variable):
        # This format escapes quotes, and a run's name has no backslash.
        return f"{label}=${{{value}:doublequote}}"
    operator = "=~" if isinstance(value, Matching) else "!=" if isinstance(value, Not) else "="
    return f"{label}{operator}{json.dumps(value)}"


def select(metric: str, **labels: str) -> str:
    """The series of the metric that has this name in `stagelog::metrics::catalogue`."""
    entry = CATALOGUE[metric]
    if unknown := labels.keys() - set(entry["labels"]):
        raise KeyError(f"{entry['name']} has no label {unknown}")
    return f"{entry['name']}{{{', '.join(matcher(*pair) for pair in labels.items())}}}"


def of_ranks(metric: str, **labels: str) -> str:
    """Leaves out the totals of a log, which have no host and are no rank's."""
    return select(metric, host=Not(""), **labels)


def patience(interval: str) -> str:
    """The seconds of silence after which a rank is lost."""
    return f"(5 + 10 * {interval})"


class Run:
    """The queries on the run that one of a dashboard's variables names."""

    def __init__(self, variable: str) -> None:
        self.variable = variable

    def select(self, metric: str, **labels: str) -> str:
        return select(metric, run=Variable(self.variable), **labels)

    def last(self, metric: str, **labels: str) -> str:
        """Each rank's latest value, however long ago the run ended."""
        return f"last_over_time({self.select(metric, **labels)}[${{{self.variable}_reach}}s])"

    def each(self, metric: str, **labels: str) -> str:
        """As `last`, for what only ranks can tell. A log's totals are left out."""
        return self.last(metric, host=Not(""), **labels)

    def history(self, metric: str, **labels: str) -> str:
        """A log has none: a line from its zero to its total would be made up."""
        return f"{of_ranks(metric, run=Variable(self.variable), **labels)}[$__rate_interval]"

    def current(self, metric: str, **labels: str) -> str:
        """A gauge, over time."""
        return f"last_over_time({self.history(metric, **labels)})"

    def rate(self, metric: str, **labels: str) -> str:
        return f"rate({self.history(metric, **labels)})"

    def mean(self, by: str, metric: str, **labels: str) -> str:
        """A total's mean over ranks, in which a rank without it counts as zero."""
        # A log sends its means, once.
        senders = f"count({self.last('RANKS')})"
        return f"sum by ({by}) ({self.last(metric, **labels)}) / scalar({senders})"

    def ranks(self) -> str:
        """Those that have reported, or that a log says it has."""
        return f"count({self.each('RANKS')}) or max({self.last('RANKS')} > 0)"

    def wall(self) -> str:
        return self.mean("", "ACTIVITY_SECONDS")

    def share(self, by: str, activity: str) -> str:
        """The share of an activity in the time so far. A log has it only as a whole."""
        read = self.each if by else self.last
        part = read("ACTIVITY_SECONDS", activity=activity)
        return f"sum by ({by}) ({part}) / sum by ({by}) ({read('ACTIVITY_SECONDS')})"

    def share_over_time(self, by: str, activity: str) -> str:
        part = self.rate("ACTIVITY_SECONDS", activity=activity)
        return f"sum by ({by}) ({part}) / sum by ({by}) ({self.rate('ACTIVITY_SECONDS')})"

    def efficiency(self) -> str:
        return f"1 - {self.share('', 'wait')}"

    def or_zero(self, query: str) -> str:
        """For a metric that a rank sends only once it is above zero."""
        return f"{query} or on () 0 * count({self.each('RANKS')})"


RUN = Run("run")
