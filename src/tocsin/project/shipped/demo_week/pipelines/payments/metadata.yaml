description: Fetch the day's payments
variables:
  reads: []
blocks:
- uuid: build
  function: finance.steps:build
