description: Revenue less refunds
variables:
  reads: [revenue, refunds]
blocks:
- uuid: build
  function: finance.steps:build
