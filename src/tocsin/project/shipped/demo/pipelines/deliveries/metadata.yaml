description: Load the files that land in landing/
blocks:
- uuid: load
  function: shop.deliveries:load
