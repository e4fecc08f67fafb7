# RUN=$PWD/runs/shop docker compose -f export/compose.yaml up
# Setting BATCHING, to any value, batches requests together.
services:
  tfrec:
    image: tensorflow/serving:${TF_SERVING_VERSION:-latest}
    entrypoint: tensorflow_model_server
    command: >-
      --port=8500
      --rest_api_port=8501
      --model_config_file=/config/models.config
      --model_config_file_poll_wait_seconds=10
      --allow_version_labels_for_unavailable_models
      ${BATCHING:+--enable_batching --batching_parameters_file=/config/batching.config}
    ports: # TF Serving has no authentication, so only this machine may reach it.
      - 127.0.0.1:8500:8500
      - 127.0.0.1:8501:8501
    volumes:
      - type: bind
        source: ${RUN:?Set RUN to the absolute path of a run folder}/saved_model
        target: /models/tfrec
        read_only: true
      - .:/config:ro # The folder, as a mounted file misses an editor's changes.
    restart: unless-stopped
