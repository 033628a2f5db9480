# For `promtool test rules`.
rule_files: [alerts.yaml]
tests:
  - name: a healthy worker with refused dry runs and an old failure raises nothing
    interval: 1m
    input_series:
      - { series: 'rackhand_settings_unapplied{instance="a"}', values: 0x60 }
      - { series: 'rackhand_operations_total{workflow="setPower", outcome="planned"}', values: 1+1x60 }
      - { series: 'rackhand_operations_total{workflow="setPower", outcome="failed"}', values: 1x60 }
      - { series: 'rackhand_provider_retries_total{cloud="prod"}', values: 1x40 2x20 }
    promql_expr_test:
      - { expr: 'ALERTS{alertstate="firing"}', eval_time: 50m, exp_samples: [] }

  - name: the first failure counts, and so does a later one
    interval: 1m
    input_series:
      - series: 'rackhand_operations_total{cloud="prod", workflow="setPower", outcome="failed"}'
        values: _x20 1x30 2x10
    alert_rule_test:
      - &failure
        alertname: RackhandOperationNeedsAPerson
        eval_time: 21m
        exp_alerts:
          - exp_labels: { severity: warning, cloud: prod, workflow: setPower, outcome: failed }
            exp_annotations: { summary: 'setPower ended as failed. Run "rackhand ls --attention".' }
      - { alertname: RackhandOperationNeedsAPerson, eval_time: 45m, exp_alerts: [] }
      - { <<: *failure, eval_time: 55m }

  - name: each lasting fault raises its alert
    interval: 1m
    input_series:
      - { series: 'rackhand_settings_unapplied{instance="a"}', values: 1x30 stale }
      - { series: 'temporal_long_request_failure_total{instance="a"}', values: 1+5x30 }
      - { series: 'rackhand_provider_retries_total{cloud="prod"}', values: 1+5x30 }
      - { series: 'rackhand_notifications_lost_total{webhook="chat"}', values: 1x30 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - { labels: '{alertname="RackhandCannotReachTemporal"}', value: 1 }
          - { labels: '{alertname="RackhandCallsAreFailing"}', value: 1 }
          - { labels: '{alertname="RackhandSettingsNotInForce"}', value: 1 }
          - { labels: '{alertname="RackhandNotificationsAreLost"}', value: 1 }
      - expr: count(ALERTS{alertstate="firing", alertname="RackhandHasNoWorker"})
        eval_time: 40m
        exp_samples: [{ labels: '{}', value: 1 }]
