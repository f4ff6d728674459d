apiVersion: 1
providers:
  - name: dartide
    type: file
    options: {path: /etc/grafana/dashboards}
