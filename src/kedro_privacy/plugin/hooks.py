"""Adds our datasets to the catalog of a project that has a policy. Otherwise it does nothing."""

from typing import Any

from kedro.framework.hooks import hook_impl

from kedro_privacy.plugin.layout import policy_path, project_root


class CatalogHooks:
    @hook_impl
    def after_catalog_created(
        self,
        catalog: Any,
        conf_catalog: dict[str, Any],
        conf_creds: dict[str, Any],
        parameters: dict[str, Any],
        load_versions: dict[str, str] | None,
    ) -> None:
        root = project_root()
        if policy_path(root).exists():
            from kedro_privacy.plugin.datasets import CatalogRecipe, register

            register(
                catalog, root, CatalogRecipe(conf_catalog, conf_creds, parameters, load_versions)
            )


hooks = CatalogHooks()
