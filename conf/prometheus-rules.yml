# Alert rules for jobmond's figures. Name this file under rule_files in prometheus.yml.
# The thresholds of the cluster's own alerts are jobmond's settings ALERT_...; see jobmond.conf(5).
groups:
  - name: jobmond
    rules:
      # node_exporter goes on serving the file of a daemon that was killed.
      - alert: JobmondDead
        expr: time() - jobmond_updated_timestamp_seconds > 3 * jobmond_poll_interval_seconds + 120
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: "jobmond on {{ $labels.instance }} has stopped writing of {{ $labels.backend }}"
          description: "Any figures that are left are old. Start the service, or read its journal."

      - alert: JobmondPollsFail
        expr: >
          jobmond_up == 0
          and time() - jobmond_updated_timestamp_seconds <= 3 * jobmond_poll_interval_seconds + 120
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "jobmond on {{ $labels.instance }} cannot poll {{ $labels.backend }}"
          description: "Run jobmond check there."

      # A node may be powered down, and node_exporter's own `up` tells of that.
      - alert: JobmondMissing
        expr: max_over_time(jobmond_up{backend!="node"}[1d]) unless jobmond_up
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The figures of {{ $labels.backend }} on {{ $labels.instance }} have gone"
          description: "Does node_exporter run, and is the disk full? This ends after a day."

      - alert: JobmondCollectorFails
        expr: jobmond_collector_up == 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "The collector {{ $labels.collector }} of {{ $labels.backend }} fails"
          description: "Run jobmond check on {{ $labels.instance }}."

      - alert: JobmondClusterAlert
        expr: jobmond_rule_alerts > 0
        labels:
          severity: "{{ $labels.level }}"
        annotations:
          summary: "{{ $labels.backend }} has an alert of the rule {{ $labels.rule }}"
          description: "For the nodes or queues, run jobmond alerts on {{ $labels.instance }}."
