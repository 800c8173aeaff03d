description: Refresh what the forecast needs, side by side
blocks:
- uuid: prices
  run_pipeline: rates
- uuid: levels
  run_pipeline: stock
- uuid: publish
  command: echo "Forecast published for $TOCSIN_EXECUTION_DATE"
  upstream_blocks: [prices, levels]
