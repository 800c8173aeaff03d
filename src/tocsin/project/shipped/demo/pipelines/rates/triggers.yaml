triggers:
- name: hourly
  schedule_interval: "5 * * * *"
  status: active
  tags: [finance]
  settings: {catch_up: all}
