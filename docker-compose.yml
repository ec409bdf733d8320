# Prometheus, Alertmanager, Tempo and Grafana, for this machine only. See docs/dashboards.md.
services:
  prometheus:
    image: prom/prometheus:v3.13.2
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d
      - --web.enable-remote-write-receiver
      - --enable-feature=exemplar-storage
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./dashboards/stack/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./dashboards/rules:/etc/stagelog/rules:ro
      - prometheus:/prometheus

  alertmanager:
    image: prom/alertmanager:v0.34.0
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
    ports:
      - 127.0.0.1:9093:9093
    volumes:
      - ./dashboards/stack/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro
      - alertmanager:/alertmanager

  tempo:
    image: grafana/tempo:3.0.3
    command: [-target=all, -config.file=/etc/tempo.yaml]
    ports:
      - 127.0.0.1:4317:4317
      - 127.0.0.1:4318:4318
    volumes:
      - ./dashboards/stack/tempo.yaml:/etc/tempo.yaml:ro
      - tempo:/var/tempo

  grafana:
    image: grafana/grafana:13.1.3
    environment:
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/stagelog/dashboards/runs.json
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - ./dashboards/stack/datasources.yaml:/etc/grafana/provisioning/datasources/stagelog.yaml:ro
      - ./dashboards/stack/dashboards.yaml:/etc/grafana/provisioning/dashboards/stagelog.yaml:ro
      - ./dashboards/grafana:/etc/stagelog/dashboards:ro
      - grafana:/var/lib/grafana
    depends_on: [prometheus, tempo]

volumes:
  alertmanager:
  grafana:
  prometheus:
  tempo:
