# Prometheus alert rules, for a scrape job named tocsin. See docs/monitoring.md.
groups:
- name: tocsin
  rules:
  - alert: TocsinNodeUnhealthy
    expr: up{job="tocsin"} == 0 or tocsin_database_up == 0 or tocsin_stalled_loops > 0
    for: 2m
    annotations: {summary: "{{ $labels.instance }} is down, stalled, or without its database"}
  - alert: TocsinSchedulerBehind
    expr: max(tocsin_scheduler_lag_seconds) > 30
    for: 2m
    annotations: {summary: "Triggers are due and not being fired"}
  - alert: TocsinQueueStuck
    expr: max by (pipeline) (tocsin_queue_wait_seconds) > 900
    annotations: {summary: "A run of {{ $labels.pipeline }} has been queued for over 15 minutes"}
  - alert: TocsinRunsStartLate
    expr: histogram_quantile(0.95, sum by (pipeline, le) (rate(tocsin_run_lateness_seconds_bucket[1h]))) > 300
    annotations: {summary: "Runs of {{ $labels.pipeline }} start over 5 minutes late"}
  - alert: TocsinRunFailed
    expr: sum by (pipeline) (increase(tocsin_runs_ended_total{status="failed"}[15m])) > 0
    annotations: {summary: "A run of {{ $labels.pipeline }} failed"}
  - alert: TocsinSlotsMissed
    expr: sum by (pipeline) (increase(tocsin_decisions_total{outcome="missed"}[1h])) > 0
    annotations: {summary: "{{ $labels.pipeline }} missed slots"}
  - alert: TocsinBroken
    expr: max by (pipeline) (tocsin_trigger_errors) > 0 or max by (pipeline) (tocsin_pipeline_errors) > 0
    for: 5m
    annotations: {summary: "{{ $labels.pipeline }} or one of its triggers has an error"}
  - alert: TocsinOwesInput
    expr: max by (pipeline) (tocsin_owed_files) > 0 or max by (pipeline) (tocsin_owed_ranges) > 0
    for: 4h
    annotations: {summary: "{{ $labels.pipeline }} has files or rows that no run has processed"}
  - alert: TocsinLeftOnHold
    expr: max(tocsin_held) == 1
    for: 4h
    annotations: {summary: "The project is on hold, so no trigger fires"}
  - alert: TocsinAlertsUndelivered
    expr: max(tocsin_undelivered_alerts) > 0
    for: 15m
    annotations: {summary: "Tocsin cannot deliver its own alerts"}
  - alert: TocsinDiskFilling
    expr: predict_linear(tocsin_state_free_bytes[6h], 86400) < 0
    for: 30m
    annotations: {summary: "The state folder of {{ $labels.instance }} will be full within a day"}
  - alert: TocsinNeedsAttention
    expr: tocsin_notices > 0 or tocsin_clock_jump_seconds != 0
    annotations: {summary: "{{ $labels.instance }}: the clock has jumped, or retention is about to delete much; see its log"}
