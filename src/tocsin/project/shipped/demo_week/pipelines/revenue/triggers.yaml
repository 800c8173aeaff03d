triggers:
- name: after ledger
  run_after: ledger
  tags: [finance]
