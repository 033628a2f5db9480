# Example alert rules for Rackhand's workers. See docs/operating.md.
groups:
  - name: rackhand
    rules:
      # Every worker sets this gauge, whatever your scrape job is called.
      - alert: RackhandHasNoWorker
        expr: absent(rackhand_settings_unapplied)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No Rackhand worker reports. A server that was stopped for volume work stays off until one does.

      - alert: RackhandCannotReachTemporal
        expr: sum by (instance) (rate(temporal_long_request_failure_total[5m])) > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: The polls of worker {{ $labels.instance }} fail.

      # A counter appears with its first value, which increase() alone would miss.
      - alert: RackhandOperationNeedsAPerson
        expr: |
          sum by (cloud, workflow, outcome) (
            (rackhand_operations_total{outcome=~"failed|abandoned|halted"} unless rackhand_operations_total offset 15m)
            or increase(rackhand_operations_total{outcome=~"failed|abandoned|halted"}[15m])
          ) > 0
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.workflow }} ended as {{ $labels.outcome }}. Run "rackhand ls --attention".'

      - alert: RackhandCallsAreFailing
        expr: sum by (cloud) (rate(rackhand_provider_retries_total[5m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Calls to cloud {{ $labels.cloud }} keep failing. Run "rackhand check".

      - alert: RackhandSettingsNotInForce
        expr: rackhand_settings_unapplied > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Worker {{ $labels.instance }} refuses a change to its settings, so new protections may not hold. See its log.

      - alert: RackhandNotificationsAreLost
        expr: |
          sum by (webhook) (
            (rackhand_notifications_lost_total unless rackhand_notifications_lost_total offset 1h)
            or increase(rackhand_notifications_lost_total[1h])
          ) > 0
        labels: { severity: warning }
        annotations:
          summary: Webhook {{ $labels.webhook }} did not take a notification.
