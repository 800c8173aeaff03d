triggers:
- name: after bank
  run_after: bank
  tags: [finance]
