"""Kedro's hooks. With no policy, or on a Kedro that is too old, they do and import nothing."""

from typing import TYPE_CHECKING, Any

from kedro.framework.hooks import hook_impl

from kedro_privacy.plugin import compat
from kedro_privacy.plugin.layout import dataset_name, policy_path, project_root

if TYPE_CHECKING:
    from kedro_privacy.plugin.recording import Recording


class PrivacyHooks:
    """Adds our datasets to the catalog, and records how each model of the policy is trained."""

    def __init__(self) -> None:
        # A node is run and its outputs are saved in one process, under every runner.
        self._recordings: dict[str, Recording] = {}

    @hook_impl
    def after_catalog_created(
        self,
        catalog: Any,
        conf_catalog: dict[str, Any],
        conf_creds: dict[str, Any],
        load_versions: dict[str, str] | None,
    ) -> None:
        if compat.SUPPORTED and policy_path(root := project_root()).exists():
            from kedro_privacy.plugin.datasets import CatalogRecipe, parameters_in, register

            recipe = CatalogRecipe(conf_catalog, conf_creds, parameters_in(catalog), load_versions)
            register(catalog, root, recipe)

    @hook_impl
    def before_node_run(self, node: Any, catalog: Any, inputs: dict[str, Any]) -> None:
        registered = compat.catalog_names(catalog)
        for model in node.outputs:
            # Only a model of the policy has this dataset.
            if dataset_name(model, "study") in registered:
                from kedro_privacy.plugin.recording import Recording

                self._recordings[model] = Recording(project_root(), catalog, model, inputs)

    @hook_impl
    def after_dataset_saved(self, dataset_name: str) -> None:
        if recording := self._recordings.pop(dataset_name, None):
            recording.finish()


hooks = PrivacyHooks()
