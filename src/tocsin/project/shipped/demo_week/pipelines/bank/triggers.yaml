triggers:
- name: nightly
  schedule_interval: "20 0 * * *"
  status: active
  tags: [finance]
