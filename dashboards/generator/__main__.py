"""`python -m generator write|check|test`, run in dashboards/."""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.cog.plugins import register_default_plugins
from grafana_foundation_sdk.models.dashboard import Dashboard

from . import compare, counters, health, overview, ranks, rule_tests, rules, run, runs
from .promql import FOLDER


def to_json(dashboard: Dashboard) -> str:
    return JSONEncoder(sort_keys=True, indent=1).encode(dashboard) + "\n"


def files() -> Iterator[tuple[Path, str]]:
    register_default_plugins()
    for page in (runs, run, ranks, counters, compare, health, overview):
        dashboard = page.build()
        text = to_json(dashboard)
        # The models are generated from Grafana's schema, and drop every key that it lacks.
        if to_json(Dashboard.from_json(json.loads(text))) != text:
            sys.exit(f"{dashboard.uid} does not fit Grafana's schema")
        yield FOLDER / "grafana" / f"{page.__name__.rpartition('.')[2]}.json", text
    yield FOLDER / "rules/rules.yml", rules.to_yaml()


def main() -> None:
    parser = argparse.ArgumentParser(prog="generator")
    parser.add_argument("action", choices=["write", "check", "test"])
    action = parser.parse_args().action
    if action == "test":
        sys.exit(rule_tests.run())
    for path, text in files():
        if action == "write":
            path.write_text(text, encoding="utf-8")
        elif not path.exists() or path.read_text(encoding="utf-8") != text:
            sys.exit(f"{path} is not current: run `make dashboards`")


main()
