"""Everything that touches Kedro. Kedro imports this on every command, so it stays light."""
