description: Print a day's sales
blocks:
- uuid: read_sales       # data_loaders/read_sales.py
  type: data_loader
  retry_config: {retries: 3, delay: 1}
- uuid: print_sales      # data_exporters/print_sales.py
  type: data_exporter
  upstream_blocks: [read_sales]
