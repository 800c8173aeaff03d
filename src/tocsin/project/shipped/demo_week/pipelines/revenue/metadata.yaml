description: Revenue by product
variables:
  reads: [ledger]
blocks:
- uuid: build
  function: finance.steps:build
