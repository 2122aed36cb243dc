apiVersion: 1
providers:
  - name: tcva
    type: file
    options: {path: /etc/grafana/dashboards}
