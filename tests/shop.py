"""A small Kedro project, whose team can make every ordinary mistake by changing a parameter."""

import numpy as np
import pandas as pd

from projects import KedroProject, csv
from records import DECLARED, SPLITS

REGISTRY = """
    import pandas as pd
    from kedro.pipeline import Pipeline
    from kedro.pipeline.node import Node
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import train_test_split
    from sklearn.tree import DecisionTreeClassifier

    from kedro_privacy import CollectionSpec

    MODELS = {"tree": DecisionTreeClassifier(random_state=0), "linear": LogisticRegression()}


    def split(people, features, seed, spec):
        X = people[features]
        if spec:
            X = CollectionSpec.load(spec).transform(X)
        return train_test_split(X, people["y"], test_size=0.3, random_state=seed)


    def train(kind, fit_on_both, X, y, X_test=None, y_test=None):
        if fit_on_both:
            X, y = pd.concat([X, X_test]), pd.concat([y, y_test])
        return MODELS[kind].fit(X, y)


    def register_pipelines():
        splits = ["X_train", "X_test", "y_train", "y_test"]
        options = ["params:features", "params:seed", "params:spec"]
        given = ["params:kind", "params:fit_on_both", "X_train", "y_train"]
        nodes = [Node(split, ["people", *options], splits), Node(train, given, "model")]
        return {"__default__": Pipeline(nodes)}
"""


def people(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({name: rng.normal(size=rows).round(4) for name in ("a", "b")})
    table["person"] = rng.integers(0, 30, rows)
    return table.assign(y=(table["a"] + table["b"] + rng.normal(size=rows) > 0).astype(int))


def shop(folder, table=None, trainer_gets_test_rows=False, policy=None, **parameters):
    model = {"type": "pickle.PickleDataset", "filepath": "data/model.pkl"}
    defaults = {
        "features": ["a", "b"],
        "seed": 1,
        "spec": "",
        "kind": "linear",
        "fit_on_both": False,
    }
    registry = REGISTRY
    if trainer_gets_test_rows:
        registry = registry.replace("(train, given,", '(train, [*given, "X_test", "y_test"],')
    catalog = {"people": csv("people"), "model": model}
    project = KedroProject.create(folder, "model", registry, catalog, defaults | parameters)
    project.write("data/people.csv", (people() if table is None else table).to_csv(index=False))
    project.write("conf/base/privacy.yml", "models: {model: {}}")
    project.set_policy(**SPLITS | {"declared": DECLARED} | (policy or {}))
    return project
