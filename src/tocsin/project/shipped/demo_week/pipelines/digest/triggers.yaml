triggers:
- name: after dashboard
  run_after: dashboard
  tags: [finance]
