description: Price the products in other currencies
blocks:
- uuid: fetch
  function: shop.chores:fetch_rates
  retry_config: {retries: 1, delay: 1}
- uuid: convert
  function: shop.chores:convert_prices
  upstream_blocks: [fetch]
