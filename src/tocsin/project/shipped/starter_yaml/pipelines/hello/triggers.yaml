# yaml-language-server: $schema=../../.schemas/triggers.json
triggers:
- name: weekday mornings
  schedule_interval: "0 6 * * 1-5"
  timezone: UTC
  status: active

# `tocsin triggers show webhook` prints its URL.
- name: webhook
  schedule_type: api
  status: active
