global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # The figures live in Redis, so any one API process reports them all.
  - job_name: dartide
    static_configs:
      - targets: ["api:8000"]
