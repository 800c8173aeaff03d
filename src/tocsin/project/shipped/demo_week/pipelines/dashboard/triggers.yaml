triggers:
- name: after margins
  run_after: margins
  tags: [finance]
