"""The `tfrec` command. Each command imports TensorFlow itself, so that `--help` is quick."""
