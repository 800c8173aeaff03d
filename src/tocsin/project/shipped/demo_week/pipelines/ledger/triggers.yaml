triggers:
- name: after payments_clean and bank_clean
  run_after: [payments_clean, bank_clean]
  tags: [finance]
