"""A Kedro project that recognises shoulder exercises without recognising who does them."""
