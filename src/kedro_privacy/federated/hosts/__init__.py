"""The runtime between hosts: kits, each site's terms, and the adapter to NVFlare."""
