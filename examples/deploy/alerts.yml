# Prometheus alert rules for one fleet, scraped as the job "toolberth".
groups:
  - name: toolberth
    rules:
      - alert: ToolberthDown
        expr: up{job="toolberth"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped. It is down, or the scrape's token is no longer valid."
      - alert: ToolberthNotReady
        expr: toolberth_ready == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach NATS or JetStream. Its /readyz says which."
      - alert: ToolberthNoWorkers
        expr: absent(toolberth_fleet_workers)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No worker reports metrics. Without one, no call is served."
      - alert: ToolberthServersUnowned
        expr: max by (job) (toolberth_fleet_unowned_servers) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} servers have no worker. Check their placement, and --allow-stdio."
      - alert: ToolberthServersDown
        expr: sum by (job, state) (toolberth_servers{state=~"reconnecting|needs-auth|invalid"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} servers are {{ $labels.state }}. Run `toolberth status`."
      - alert: ToolberthServersFailCalls
        expr: sum by (job) (toolberth_servers_failing_calls) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} servers list their tools but fail their calls. Run `toolberth status`."
      - alert: ToolberthCallsLost
        expr: |
          sum by (job) (rate(toolberth_gateway_call_duration_seconds_count{outcome=~"unavailable|outcome-unknown|busy"}[5m]))
          / sum by (job) (rate(toolberth_gateway_call_duration_seconds_count[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls get no answer from their server."
      - alert: ToolberthCallsQueue
        expr: sum by (job) (toolberth_calls_queued) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Calls keep waiting for their turn. Raise the server's concurrency if it can take more."
      - alert: ToolberthCatalogOld
        expr: max by (job) (toolberth_oldest_catalog_age_seconds) > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A catalog was last listed {{ $value | humanizeDuration }} ago."
      - alert: ToolberthJobsLag
        expr: histogram_quantile(0.9, sum by (job, le) (rate(toolberth_job_lag_seconds_bucket[5m]))) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Jobs wait {{ $value | humanizeDuration }} for a worker. Check JetStream, and the clocks."
      - alert: ToolberthChangesHeld
        expr: sum by (job) (toolberth_held_changes) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} changes await `toolberth diff` and `toolberth approve`."
      - alert: ToolberthAuditDropped
        expr: increase(toolberth_audit_dropped_total[15m]) > 0
        for: 0m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has dropped audit records."
      - alert: ToolberthSessionsNearLimit
        expr: sum without (kind) (toolberth_gateway_sessions) / toolberth_gateway_sessions_limit > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is nearly out of sessions. Raise --max-sessions, or add a gateway."
