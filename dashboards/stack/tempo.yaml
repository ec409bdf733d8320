server:
  http_listen_port: 3200

distributor:
  receivers:
    otlp:
      protocols:
        # Within the container: docker-compose.yml publishes these on loopback only.
        grpc:
          endpoint: 0.0.0.0:4317
        http:
          endpoint: 0.0.0.0:4318

storage:
  trace:
    backend: local
    wal:
      path: /var/tempo/wal
    local:
      path: /var/tempo/blocks

overrides:
  defaults:
    global:
      # A trace holds one call on every rank, and Tempo drops what is over this without a word.
      max_bytes_per_trace: 50000000

usage_report:
  reporting_enabled: false
