import os

import joblib
import pytest
from distributed import Client, LocalCluster
from sklearn.tree import DecisionTreeClassifier

from kedro_privacy import FeatureMinimizer
from samples import people_table

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "worker_dashboard_address": "127.0.0.1:0",
    }
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster


def test_a_cluster_that_loses_a_worker_gives_the_same_result(cluster, tmp_path):
    home, marker = os.getpid(), tmp_path / "died"

    def scorer(model, X, y):
        if os.getpid() != home and not marker.exists():
            marker.touch()
            os._exit(1)
        return model.score(X, y)

    def report():
        minimizer = FeatureMinimizer(
            DecisionTreeClassifier(), scoring=scorer, coarsen=False, random_state=0
        )
        return minimizer.fit(*people_table()).report_

    alone = report()
    with Client(cluster), joblib.parallel_config(backend="dask", n_jobs=-1):
        assert report() == alone
    assert marker.exists()


def test_the_policy_can_name_the_scheduler(cluster, project):
    alone = project.evidence().predicate.measured.study
    project.set_policy(scheduler=cluster.scheduler_address)
    done = cluster.scheduler.n_tasks
    result = project.privacy("audit")
    assert result.exit_code == 0, result.output
    assert cluster.scheduler.n_tasks > done
    assert project.evidence().predicate.measured.study.model_dump() == alone.model_dump()
