"""What the `federation` commands do. They need no project. Each returns its exit code."""

from pathlib import Path

from kedro_privacy.core.errors import ConfigError
from kedro_privacy.federated.hosts import provisioning
from kedro_privacy.federated.hosts.console import connected
from kedro_privacy.federated.hosts.kit import Kit
from kedro_privacy.federated.job import CENTRE
from kedro_privacy.report.terminal import say


def init(file: Path, output: Path) -> int:
    for folder in provisioning.make_kits(file, output):
        say(str(folder))
    say(
        "Each kit holds private TLS keys: give it to its owner alone, and keep no copy. Each site "
        "then runs `kedro-privacy federation key KIT`, and fills in its site.yml."
    )
    return 0


def key(kit: Path) -> int:
    print(Kit.at(kit).fingerprint())
    return 0


def site(kit: Path) -> int:
    found = Kit.at(kit)
    config = found.site_config
    if not (found.project(config) / "pyproject.toml").is_file():
        raise ConfigError(f"site.yml: project: {config.project} is not a Kedro project's folder.")
    say(f"Starting {found.name}, whose fingerprint is {found.fingerprint()}")
    provisioning.start(found)


def centre(kit: Path) -> int:
    found = Kit.at(kit)
    if not found.is_centre:
        raise ConfigError(f"{kit} is a site's kit. Start it with `kedro-privacy federation site`.")
    provisioning.start(found)


def status(kit: Path) -> int:
    found = Kit.at(kit)
    with connected(found) as console:
        answering = console.responsive_sites()
        say(f"{CENTRE}: up, with {len(console.session.get_system_info().job_info)} job(s) running")
    for name in found.federation.sites:
        say(f"{name}: {'connected' if name in answering else 'not connected'}")
    return 0 if answering >= set(found.federation.sites) else 3
