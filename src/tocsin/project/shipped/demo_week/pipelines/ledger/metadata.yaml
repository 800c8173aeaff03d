description: Match the payments with the statement
variables:
  reads: [payments_clean, bank_clean]
blocks:
- uuid: build
  function: finance.steps:build
