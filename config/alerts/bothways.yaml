# Alert rules for Prometheus. Name this file under `rule_files:`; docs/console.md shows the scrape job.
groups:
  - name: bothways
    rules:
      - alert: BothwaysDown
        expr: up{job="bothways"} == 0 or bothways_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Nothing is running the routes, or their tables cannot be read.
      - alert: BothwaysRouteHalted
        expr: bothways_route_state{state="halted"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.route }} is halted. `bothways status` says why."
      - alert: BothwaysDeletesHeld
        expr: bothways_held_deletes > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.route }} holds {{ $value }} deletes. Approve or undo them."
      - alert: BothwaysOutage
        expr: bothways_route_state{state="offline"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A system of {{ $labels.route }} does not answer. The route catches up by itself afterwards."
      # Leave routes with a schedule or a window out of this one: they are behind on purpose.
      - alert: BothwaysBehind
        expr: >
          bothways_lag_seconds > 900
          unless ignoring (state) bothways_route_state{state=~"offline|halted|paused|standing_by"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.route }} is {{ $value | humanizeDuration }} behind."
      - alert: BothwaysBacklogGrowing
        expr: bothways_queued_events > 10000 and deriv(bothways_queued_events[30m]) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.route }} gets work faster than it finishes it."
      - alert: BothwaysNodesParked
        expr: bothways_parked_nodes > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.route }} has {{ $value }} parked nodes."
      - alert: BothwaysConfigRefused
        expr: bothways_config_valid == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The config on disk has a mistake. The routes run as before, but would not start again.
      - alert: BothwaysLeftPaused
        expr: bothways_route_state{state="paused"} == 1
        for: 12h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.route }} is still paused."
      - alert: BothwaysConflicts
        expr: bothways_conflicts > 0
        for: 1d
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.route }} has {{ $value }} conflicts that nobody has reviewed."
