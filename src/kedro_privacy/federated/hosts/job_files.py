"""The only files that an NVFlare job of ours consists of."""

import json
import re
from collections.abc import Mapping
from typing import Any

from kedro_privacy import __version__
from kedro_privacy.federated.job import Job

CONTROLLER = "nvflare.collab.runtime.controller.CollabController"
EXECUTOR = "nvflare.collab.runtime.executor.CollabExecutor"
CENTRE_CLASS = "kedro_privacy.federated.hosts.flare.Centre"
SITE_CLASS = "kedro_privacy.plugin.site.KedroSite"
_SERVER, _CLIENT = "config/config_fed_server.json", "config/config_fed_client.json"
_SIGNATURES = (".__nvfl_sig.json", ".__nvfl_submitter.crt")


def job_files(job: Job) -> dict[str, Any]:
    """What a `CollabRecipe` exports, less the code that it would ship."""
    meta = {
        "name": "portrait",
        "deploy_map": {"app": ["server", *job.parties]},
        "min_clients": len(job.parties),
        "mandatory_clients": job.parties,
        "resource_spec": {},
    }
    app = _app(job.model_dump_json().encode().hex(), __version__)
    return {"meta.json": meta} | {f"app/{name}": content for name, content in app.items()}


def is_portrait_app(files: Mapping[str, bytes]) -> bool:
    """Whether an app's files are just those, for some job and version.

    NVFlare looks for its own settings anywhere in a workspace, and imports what they name. So any
    further file could be run, though the job has no `custom` folder.
    """
    signatures = {folder + name for folder in ("", "config/") for name in _SIGNATURES}
    try:
        given = {name: json.loads(data) for name, data in files.items() if name not in signatures}
        job, version = (given[_SERVER]["components"][0]["args"][key] for key in ("job", "version"))
        plain = re.fullmatch(r"[0-9a-f]+ [\w.+]+", f"{job} {version}")
    except (ValueError, LookupError, TypeError, RecursionError):
        return False
    return bool(plain) and given == _app(job, version)


def _app(job: str, version: str) -> dict[str, Any]:
    executor = {"path": EXECUTOR, "args": {"client_obj_id": "site"}}
    centre = {"id": "centre", "path": CENTRE_CLASS, "args": {"job": job, "version": version}}
    return {
        _SERVER: {
            "format_version": 2,
            "workflows": [{"id": "work", "path": CONTROLLER, "args": {"server_obj_id": "centre"}}],
            "components": [centre],
        },
        _CLIENT: {
            "format_version": 2,
            "executors": [{"tasks": ["*"], "executor": executor}],
            "components": [{"id": "site", "path": SITE_CLASS, "args": {}}],
        },
    }
