# Ranks push their metrics, so there is nothing to scrape.
global:
  evaluation_interval: 30s

storage:
  tsdb:
    # Takes the samples of `stagelog push` for as long as docker-compose.yml keeps samples.
    out_of_order_time_window: 90d

rule_files:
  - /etc/stagelog/rules/*.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]
