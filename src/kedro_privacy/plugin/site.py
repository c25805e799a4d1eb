"""The class that NVFlare runs at a site: it reads the site's tables from its own Kedro catalog."""

from typing import Any

from kedro.framework.startup import bootstrap_project

from kedro_privacy.core.errors import ConfigError
from kedro_privacy.federated.hosts.flare import Site
from kedro_privacy.federated.hosts.kit import Kit
from kedro_privacy.federated.hosts.site_config import SiteConfig
from kedro_privacy.plugin.project import opened


class KedroSite(Site):
    """A site whose tables are datasets in the Kedro project that its site.yml names."""

    def load(self, kit: Kit, config: SiteConfig, dataset: str) -> Any:
        root = kit.project(config)
        bootstrap_project(root)
        with opened(root, config.env, graph=False) as project:
            if dataset not in project.catalog:
                raise ConfigError(f"site.yml names {dataset!r}, which is not in the catalog.")
            return project.load(dataset)
