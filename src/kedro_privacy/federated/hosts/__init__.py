"""The runtime between hosts: kits, each site's configuration, and the adapter to NVFlare."""
