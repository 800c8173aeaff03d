triggers:
- name: nightly
  schedule_interval: "10 0 * * *"
  status: active
  tags: [finance]
