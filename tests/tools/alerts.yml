# For `promtool test rules`. Each test lists every alert that fires.
rule_files: [../../deploy/prometheus/alerts.yml]
tests:
  - name: a long batch that goes well, with one lost worker and a few failures
    interval: 1m
    input_series:
      - {series: 'up{job="dartide"}', values: 1x60}
      - {series: 'dartide_workers{model="m"}', values: 1x20 0x2 1x40}
      - {series: 'dartide_queue_animals{model="m"}', values: 100000-1000x60}
      - {series: 'dartide_queue_age_seconds{model="m"}', values: 0+60x60}
      - {series: 'dartide_queue_stalled_seconds{model="m"}', values: 1x60}
      - {series: 'dartide_animals_total{model="m"}', values: 0+1000x60}
      - {series: 'dartide_failures_total{model="m",reason="inspection"}', values: 0+2x60}
      - {series: 'dartide_recovered_parts_total{model="m"}', values: 0x20 2x40}
      - {series: 'dartide_store_free_bytes{model="m"}', values: 1e11x60}
    promql_expr_test:
      - expr: max_over_time(ALERTS{alertstate="firing"}[1h])
        eval_time: 1h
        exp_samples: []
  - name: everything goes wrong, and then the API stops
    interval: 1m
    input_series:
      - {series: 'up{job="dartide"}', values: 1x50 0x10}
      - {series: 'dartide_workers{model="m"}', values: 0x60}
      - {series: 'dartide_queue_animals{model="m"}', values: 5x60}
      - {series: 'dartide_queue_age_seconds{model="m"}', values: 20000+60x60}
      - {series: 'dartide_queue_stalled_seconds{model="m"}', values: 0+60x60}
      - {series: 'dartide_animals_total{model="m"}', values: 0+100x60}
      - {series: 'dartide_failures_total{model="m",reason="crash"}', values: 0+2x60}
      - {series: 'dartide_recovered_parts_total{model="m"}', values: 0+1x60}
      - {series: 'dartide_store_errors_total{model="m"}', values: 0+1x60}
      - {series: 'dartide_webhooks_total{model="m",result="abandoned"}', values: 0x30 1x30}
      - {series: 'dartide_store_free_bytes{model="m"}', values: 1e9x60}
    promql_expr_test:
      - expr: count by (severity) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples:
          - {labels: '{severity="critical"}', value: 4}
          - {labels: '{severity="warning"}', value: 5}
