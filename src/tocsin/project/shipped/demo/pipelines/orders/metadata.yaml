description: Generate a day's order files, clean them and store a summary
variables:
  orders_per_channel: 500
blocks:
- uuid: generate
  function: shop.orders:generate

# These two run side by side.
- uuid: clean_web
  function: shop.orders:clean
  configuration: {channel: web}
  upstream_blocks: [generate]
- uuid: clean_store
  function: shop.orders:clean
  configuration: {channel: store}
  upstream_blocks: [generate]

- uuid: summarise
  function: shop.orders:summarise
  upstream_blocks: [clean_web, clean_store]

# Starts the other pipeline, for the same day, and waits for it.
- uuid: report
  run_pipeline: report
  upstream_blocks: [summarise]
