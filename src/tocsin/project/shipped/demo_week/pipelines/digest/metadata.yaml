description: Write the morning's digest
variables:
  reads: [dashboard]
blocks:
- uuid: build
  function: finance.steps:build
