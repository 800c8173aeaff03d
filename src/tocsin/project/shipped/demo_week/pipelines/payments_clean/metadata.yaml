description: Drop duplicate and test payments
variables:
  reads: [payments]
blocks:
- uuid: build
  function: finance.steps:build
