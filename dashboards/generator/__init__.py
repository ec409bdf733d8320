"""Generates the Grafana dashboards and the Prometheus rules from the catalogue of metrics."""
