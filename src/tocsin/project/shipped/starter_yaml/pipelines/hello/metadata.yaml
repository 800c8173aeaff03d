# yaml-language-server: $schema=../../.schemas/metadata.json
description: A first pipeline, to edit or replace
variables:
  name: world
blocks:
- uuid: compose
  function: greetings:compose
- uuid: deliver
  function: greetings:deliver
  upstream_blocks: [compose]
- uuid: sign_off
  command: echo "Greeted $TOCSIN_VAR_name in run $TOCSIN_RUN_ID"
  upstream_blocks: [deliver]
