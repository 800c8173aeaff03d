project_type: standalone
variables_dir: ~/.mage_data
help_improve_mage: false
queue_config: {concurrency: 4}
retry_config: {delay: 1}
notification_config:
  slack_config:
    webhook_url: "{{ env_var('NOT_SET_ANYWHERE') }}"
  teams_config:
    webhook_url: "{{ env_var('ALERTS') }}"
  message_templates:
    failure: {title: "{pipeline_uuid}", summary: "failed from {pipeline_schedule_name}"}
    success: {title: "{pipeline_uuid}", summary: "completed from {pipeline_schedule_name}"}
