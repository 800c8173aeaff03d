triggers:
- name: finance
  description: Weekdays at 06:00 in New York
  tags: [finance]
  schedule:
    quartz_cron_expression: "0 0 6 ? * MON-FRI"
    timezone_id: America/New_York
