# Example alert rules for Prometheus, for a job named trailgate that scrapes the Manager.
groups:
  - name: trailgate
    rules:
      - alert: TrailgateManagerDown
        expr: up{job="trailgate"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Nothing restarts groups or purges trails on {{ $labels.instance }}. Run START MGR."
      - alert: TrailgateGroupAbended
        expr: trailgate_group_state{state="abended"} == 1
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.group }} has abended. INFO ALL gives the cause and the next step."
      - alert: TrailgateGroupRetrying
        expr: trailgate_retrying == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.group }} cannot work with its database. INFO ALL gives the cause."
      - alert: TrailgateStillSkipping
        expr: trailgate_skipping == 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.group }} has not reached the place where it was told to begin, and skips all until then."
      - alert: TrailgateLagging
        expr: trailgate_lag_seconds > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.group }} is {{ $value | humanizeDuration }} behind."
      - alert: TrailgateHeartbeatLate
        expr: trailgate_heartbeat_lag_seconds + trailgate_heartbeat_age_seconds > 600
        labels: { severity: warning }
        annotations:
          summary: "The target of {{ $labels.group }} may be {{ $value | humanizeDuration }} behind its source."
      - alert: TrailgateDiscarding
        expr: increase(trailgate_discards_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.group }} has discarded changes. Run VIEW DISCARD {{ $labels.group }}."
      - alert: TrailgateSlotHoldsLog
        expr: trailgate_slot_retained_bytes > 10e9 or trailgate_slot_retained_bytes > trailgate_slot_safe_bytes
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Slot {{ $labels.slot }} holds {{ $value | humanize1024 }}B on the source. Let its Extract catch up, or unregister it."
      - alert: TrailgateSlotLost
        expr: trailgate_slot_usable == 0
        labels: { severity: critical }
        annotations:
          summary: "The source has lost slot {{ $labels.slot }}, so {{ $labels.group }} cannot go on."
      - alert: TrailgateDiskFilling
        expr: trailgate_trail_disk_free_bytes / trailgate_trail_disk_size_bytes < 0.1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The disk of trail {{ $labels.trail }} is nearly full. Check PURGEOLDEXTRACTS, and for a stopped Replicat."
