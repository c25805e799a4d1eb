"""Where an audit's model fits run: in this machine's processes, or on a Dask cluster."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from joblib import parallel_config

from kedro_privacy.core.errors import ConfigError
from kedro_privacy.core.extras import imported
from kedro_privacy.core.jobs import JobRunner
from kedro_privacy.evidence.policy import ModelPolicy

_CONNECT_SECONDS = 10


@contextmanager
def job_runner(policy: ModelPolicy, n_jobs: int | None) -> Iterator[JobRunner]:
    scheduler = policy.scheduler
    with ExitStack() as stack:
        if scheduler is not None:
            Client = imported("distributed", "dask").Client
            try:
                client = stack.enter_context(
                    Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
                )
            except (OSError, ValueError):
                raise ConfigError(f"No Dask scheduler answers at {scheduler}.") from None
            stack.enter_context(parallel_config(backend="dask", client=client))
            n_jobs = -1
        yield stack.enter_context(JobRunner(n_jobs, policy.max_time, verbose=True))
