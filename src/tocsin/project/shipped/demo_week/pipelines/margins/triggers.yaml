triggers:
- name: after revenue and refunds
  run_after: [revenue, refunds]
  tags: [finance]
