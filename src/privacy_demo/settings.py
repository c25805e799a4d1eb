"""kedro-privacy needs no settings."""

CONFIG_LOADER_ARGS = {"base_env": "base", "default_run_env": "local"}
