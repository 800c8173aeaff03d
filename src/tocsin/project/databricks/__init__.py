"""Reading a Databricks bundle, or one job file, into pipelines and triggers. Nothing here writes."""
