apiVersion: 1

providers:
  - name: stagelog
    type: file
    options:
      path: /etc/stagelog/dashboards
