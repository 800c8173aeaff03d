triggers:
- name: north
  schedule_interval: "20,50 * * * *"
  status: active
  tags: [logistics]
  settings: {catch_up: all}

- name: south
  schedule_interval: "20 */2 * * *"
  status: active
  tags: [logistics]
  variables: {warehouse: south}
  settings: {catch_up: all}

# After downtime this one runs only its latest slot, and records the others as missed.
- name: overseas
  schedule: {quartz_cron_expression: "0 42 1/5 * * ?", timezone_id: Asia/Tokyo}
  tags: [logistics]
  variables: {warehouse: overseas}
