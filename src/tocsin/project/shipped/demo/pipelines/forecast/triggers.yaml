triggers:
- name: every other hour
  schedule_interval: "35 */2 * * *"
  status: active
  tags: [planning]
  settings: {catch_up: all}
