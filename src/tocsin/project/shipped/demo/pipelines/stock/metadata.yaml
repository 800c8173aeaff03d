description: Count a warehouse's stock and plan what to order
variables:
  warehouse: north
blocks:
- uuid: count
  function: shop.chores:count_stock
- uuid: reorder
  function: shop.chores:plan_reorders
  upstream_blocks: [count]
