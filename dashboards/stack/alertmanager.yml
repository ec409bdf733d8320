route:
  receiver: you
  group_by: [alertname, job, run]
  group_wait: 10s
  repeat_interval: 12h

receivers:
  # Alerts show at http://localhost:9093 until this has somewhere to send them. See docs/dashboards.md.
  - name: you
