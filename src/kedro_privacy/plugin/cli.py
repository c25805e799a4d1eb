"""The command line. Kedro imports this for every command, so the work is imported when it runs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import click

from kedro_privacy import __version__

_ENVIRONMENT = click.option("--env", "-e", help="The Kedro environment for catalog and parameters.")
_KIT = click.argument("kit", type=click.Path(path_type=Path))
_MODELS = click.argument("models", nargs=-1)


@click.group(name="kedro-privacy")
def commands() -> None:
    """Kedro's entry point."""


@commands.group()
def privacy() -> None:
    """Find the features that a model does not need, and gate its release.

    Exit codes: 0 fine, 1 the policy blocks, 2 wrong usage or configuration, 3 evidence missing,
    stale or not computable.
    """


@privacy.command()
@click.option("--force", is_flag=True, help="Replace an existing policy.")
@click.option("--contracts", is_flag=True, help="Also draft data contracts for the splits.")
@_ENVIRONMENT
def init(force: bool, contracts: bool, env: str | None) -> None:
    """Draft conf/base/privacy.yml from the project."""
    _in_project("init", env, force, contracts)


@privacy.command()
@_MODELS
@click.option("--n-jobs", type=int, help="Workers; -1 for every core. The result is the same.")
@_ENVIRONMENT
def audit(models: tuple[str, ...], n_jobs: int | None, env: str | None) -> None:
    """Measure stored models, and write evidence and advice."""
    if n_jobs == 0:
        raise click.BadParameter("0 workers can do no work.", param_hint="--n-jobs")
    _in_project("audit", env, models, n_jobs)


@privacy.command()
@_MODELS
@_ENVIRONMENT
def gate(models: tuple[str, ...], env: str | None) -> None:
    """Judge the evidence against the policy."""
    _in_project("gate", env, models)


@privacy.command()
@click.argument("model", type=click.Path(path_type=Path))
@click.argument("evidence", type=click.Path(path_type=Path))
def verify(model: Path, evidence: Path) -> None:
    """Check that the file or folder MODEL is the one that passed in EVIDENCE."""

    def run() -> int:
        from kedro_privacy.evidence import verification
        from kedro_privacy.report.terminal import say, show_checks

        chosen = verification.newest_version(model)
        judged = verification.verify(chosen, evidence)
        say(f"{chosen} is the model that the evidence is about.")
        show_checks(judged)
        return judged.exit_code

    _exit_with(run)


@privacy.command()
@click.argument("release", type=click.Path(path_type=Path))
@click.option("--limit", "limits", multiple=True, metavar="METRIC=VALUE", help="May be repeated.")
@click.option("--output", type=click.Path(path_type=Path), help="By default beside the release.")
def review(**options: Any) -> None:
    """Write the report on an audit RELEASE. With limits, exit 0 only if it meets them."""
    _exit_with(lambda: _standalone().review(**options))


@privacy.command()
@click.option("--groups", required=True, help="The groups' sizes or shares, such as 0.33,0.67.")
@click.option("--limit", required=True, metavar="METRIC=VALUE")
@click.option("--people", type=click.IntRange(1, 10**12), help="How many could be audited.")
@click.option("--epsilon", "epsilons", type=float, multiple=True, help="May be repeated.")
@click.option("--trust", type=click.Choice(["local", "central"]), default="local")
@click.option("--selection-rate", default=0.2, show_default=True, help="A guess.")
@click.option("--gap", default=0.0, show_default=True, help="Added to the first group's rate.")
@click.option("--accuracy", default=0.85, show_default=True, help="A guess.")
@click.option("--plot", type=click.Path(path_type=Path), help="A PNG of width against epsilon.")
def plan(**options: Any) -> None:
    """Work out how many people, or what epsilon, an audit needs. It spends nothing."""
    _exit_with(lambda: _standalone().plan(**options))


@privacy.group()
def federation() -> None:
    """Set up and run a federation between hosts."""


@federation.command("init")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--output", type=click.Path(path_type=Path), default="kits", show_default=True)
def init_kits(file: Path, output: Path) -> None:
    """Turn the federation's YAML FILE into a kit for each site and for the centre."""
    _exit_with(lambda: _operating().init(file, output))


@federation.command()
@_KIT
def key(kit: Path) -> None:
    """Print the fingerprint of a site's sealing key, which the first call makes."""
    _exit_with(lambda: _operating().key(kit))


@federation.command()
@_KIT
def site(kit: Path) -> None:
    """Run a site, until it is stopped."""
    _exit_with(lambda: _operating().site(kit))


@federation.command()
@_KIT
def centre(kit: Path) -> None:
    """Run the key centre, until it is stopped."""
    _exit_with(lambda: _operating().centre(kit))


@federation.command()
@_KIT
def status(kit: Path) -> None:
    """Show who is connected. Exit 0 only if everyone is."""
    _exit_with(lambda: _operating().status(kit))


@click.group(commands=[federation, plan, review, verify])
@click.version_option(__version__)
def standalone() -> None:
    """The commands that need no Kedro project. The others are under `kedro privacy`."""


def _standalone() -> Any:
    from kedro_privacy.plugin import standalone as work

    return work


def _operating() -> Any:
    from kedro_privacy.plugin import operating

    return operating


def _in_project(command: str, environment: str | None, *arguments: Any) -> None:
    def run() -> int:
        from kedro_privacy.plugin import commands as work

        return work.run(command, environment, *arguments)

    _exit_with(run)


def _exit_with(run: Callable[[], int]) -> NoReturn:
    from kedro_privacy.core.errors import PrivacyError
    from kedro_privacy.report.terminal import complain

    try:
        code = run()
    except PrivacyError as error:
        complain(error)
        code = error.exit_code
    except Exception as error:
        # Python's own exit code would be 1, which means that the policy blocks.
        complain(_unexpected(error))
        code = 3
    raise SystemExit(code)


def _unexpected(error: Exception) -> str:
    import traceback

    if isinstance(error, OSError):
        return str(error)
    frames = "".join(traceback.format_tb(error.__traceback__))
    return (
        f"{frames}Unexpected {type(error).__name__}. Its message may quote data, and is left out."
    )
