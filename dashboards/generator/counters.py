"""One run's counters and energy."""

from collections.abc import Callable

from grafana_foundation_sdk.models.dashboard import Dashboard

from .page import one_run, page
from .panels import OR_LOG, Panel, bars, chart, figure
from .promql import CYCLES, INSTRUCTIONS, RUN

DOCTOR = "`stagelog doctor` on a compute node says why." + OR_LOG
NO_IPC = f"Cycles and instructions were not counted. {DOCTOR}"
NO_METER = f"No energy meter could be read. {DOCTOR}"
NO_TRAFFIC = f"The memory controllers could not be read. {DOCTOR}"
NO_FLOPS = "The program counts no flops." + OR_LOG
NO_BYTES = "The program counts no bytes." + OR_LOG
OR_RANGE = " Or the run is outside this time range."


def ipc(by: str, read: Callable[..., str]) -> str:
    sums = (f"sum by ({by}) ({read('COUNTER', counter=it)})" for it in (INSTRUCTIONS, CYCLES))
    return "{} / ({} > 0)".format(*sums)


def mean_rate(metric: str) -> str:
    return f"sum({RUN.last(metric)}) / ({RUN.wall()})"


def by_stage(title: str, description: str, unit: str, metric: str, empty: str) -> Panel:
    queries = {"{{stage}}": f"sum by (stage) ({RUN.rate(metric)})"}
    return chart(title, description, unit, queries, empty + OR_RANGE)


def build() -> Dashboard:
    whole = "Of all ranks together, over the whole run."
    energy = "The ranks' shares of their hosts' meters, which take in other jobs on those sockets."
    kinds = " Bytes of messages and files are among them; `stagelog report` keeps those apart."
    added = "Of all ranks together. The stages add up."
    panels: list[Panel] = [
        figure("IPC", f"Instructions a cycle. {whole}", "none", ipc("", RUN.last), NO_IPC),
        figure("Flop rate", whole, "flops", mean_rate("FLOPS"), NO_FLOPS),
        figure("Counted bytes", whole + kinds, "Bps", mean_rate("BYTES"), NO_BYTES),
        figure("Memory traffic", whole, "Bps", mean_rate("MEMORY_TRAFFIC"), NO_TRAFFIC),
        figure("Power", whole, "watt", mean_rate("ENERGY"), NO_METER),
        figure("Energy", energy, "joule", f"sum({RUN.last('ENERGY')})", NO_METER),
        chart(
            "IPC by stage",
            "Instructions a cycle. A rank that spins while it waits counts too.",
            "none",
            {"{{stage}}": ipc("stage", RUN.rate)},
            NO_IPC + OR_RANGE,
        ),
        by_stage("Flop rate by stage", added, "flops", "FLOPS", NO_FLOPS),
        by_stage("Counted bytes by stage", added + kinds, "Bps", "BYTES", NO_BYTES),
        by_stage("Memory traffic by stage", added, "Bps", "MEMORY_TRAFFIC", NO_TRAFFIC),
        chart(
            "Watts by host",
            energy,
            "watt",
            {"{{host}}": f"sum by (host) ({RUN.rate('ENERGY')})"},
            NO_METER + OR_RANGE,
        ),
        bars(
            "Joules by stage",
            energy,
            "joule",
            f"sort_desc(sum by (stage) ({RUN.last('ENERGY')}))",
            "{{stage}}",
            NO_METER,
        ),
    ]
    title = "Counters and energy"
    return page("counters", title, "How hard one run works.", one_run(), panels).build()
