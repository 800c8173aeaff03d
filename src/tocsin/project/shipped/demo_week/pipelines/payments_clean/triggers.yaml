triggers:
- name: after payments
  run_after: payments
  tags: [finance]
