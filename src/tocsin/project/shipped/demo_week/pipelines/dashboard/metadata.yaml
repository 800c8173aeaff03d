description: Refresh the finance dashboard
variables:
  reads: [margins]
blocks:
- uuid: build
  function: finance.steps:build
