description: Bring the statement into one currency
variables:
  reads: [bank]
blocks:
- uuid: build
  function: finance.steps:build
