description: Fetch the bank's statement
variables:
  reads: []
blocks:
- uuid: build
  function: finance.steps:build
