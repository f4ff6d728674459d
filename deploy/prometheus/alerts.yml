# Every API process reports the same figures, so they are combined with max and never with sum.
groups:
  - name: dartide
    rules:
      - alert: DartideDown
        expr: absent(up{job="dartide"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "The API or its Redis does not answer."}
      - alert: DartideNoWorker
        expr: max by (model) (dartide_workers) == 0 and max by (model) (dartide_queue_animals) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Animals are waiting, and no worker has their model."}
      - alert: DartideStalled
        expr: max by (model) (dartide_queue_stalled_seconds) > 900
        labels: {severity: critical}
        annotations: {summary: "Animals are waiting, and none has ended for 15 minutes."}
      - alert: DartideStoreFailing
        expr: max by (model) (increase(dartide_store_errors_total[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "Workers cannot store their files."}
      - alert: DartideBacklog
        expr: max by (model) (dartide_queue_age_seconds) > 6 * 3600
        labels: {severity: warning}
        annotations: {summary: "A job is over six hours old. Add workers."}
      - alert: DartideDiskLow
        expr: min(dartide_store_free_bytes) < 2 * 2^30
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Under 2 GiB is free. Delete jobs, or set a retention time."}
      - alert: DartideAnimalsFailing
        expr: >-
          sum by (model) (max by (model, reason) (increase(dartide_failures_total[15m])))
          > 5 + 0.01 * max by (model) (increase(dartide_animals_total[15m]))
        labels: {severity: warning}
        annotations: {summary: "More than one animal in a hundred fails."}
      - alert: DartideWorkersDying
        expr: max by (model) (increase(dartide_recovered_parts_total[10m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations: {summary: "Workers keep dying with work in hand. Check their memory."}
      - alert: DartideWebhooksAbandoned
        expr: max by (model) (increase(dartide_webhooks_total{result="abandoned"}[1h])) > 0
        labels: {severity: warning}
        annotations: {summary: "A webhook was not delivered after all its retries."}
