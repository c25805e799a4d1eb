"""A project with the graph and the columns of Kedro's spaceflights starter, and made-up rows."""

import numpy as np
import pandas as pd

from projects import KedroProject, csv

REGISTRY = """
    from pathlib import Path

    from kedro.pipeline import Pipeline
    from kedro.pipeline.node import Node
    from sklearn.linear_model import LinearRegression
    from sklearn.model_selection import train_test_split


    def clean_companies(companies):
        companies["iata_approved"] = companies["iata_approved"].eq("t")
        companies["company_rating"] = companies["company_rating"].str[:-1].astype(float) / 100
        return companies


    def clean_shuttles(shuttles):
        for flag in ("d_check_complete", "moon_clearance_complete"):
            shuttles[flag] = shuttles[flag].eq("t")
        shuttles["price"] = shuttles["price"].str.replace("[$,]", "", regex=True).astype(float)
        return shuttles


    def join(shuttles, companies, reviews):
        rated = shuttles.merge(reviews, left_on="id", right_on="shuttle_id").drop(columns="id")
        return rated.merge(companies, left_on="company_id", right_on="id").dropna()


    def split(data, features):
        return train_test_split(data[features], data["price"], test_size=0.2, random_state=3)


    def train(X, y):
        with Path("trained.log").open("a") as log:
            log.write("trained\\n")
        return LinearRegression().fit(X, y)


    def register_pipelines():
        splits = ["X_train", "X_test", "y_train", "y_test"]
        own = Pipeline([
            Node(clean_companies, "companies", "clean_companies"),
            Node(clean_shuttles, "shuttles", "clean_shuttles"),
            Node(join, ["clean_shuttles", "clean_companies", "reviews"], "table", name="join"),
            Node(split, ["table", "params:features"], splits),
            Node(train, ["X_train", "y_train"], "regressor"),
        ])
        return {"__default__": own}
"""
FEATURES = [
    *("engines", "passenger_capacity", "crew", "d_check_complete", "moon_clearance_complete"),
    *("iata_approved", "company_rating", "review_scores_rating"),
]
SCORES = ("comfort", "amenities", "trip", "crew", "location", "price")
ROLES = {
    **dict.fromkeys(FEATURES, "feature"),
    **dict.fromkeys(("company_rating", "review_scores_rating"), "feature, blank filter"),
    "price": "label",
    **dict.fromkeys(("shuttles.id", "companies.id", "shuttle_id", "company_id"), "join key"),
    **dict.fromkeys(("company_location", "reviews_per_month"), "blank filter"),
    **dict.fromkeys((f"review_scores_{each}" for each in SCORES), "unused"),
    **dict.fromkeys(("shuttle_location", "shuttle_type", "engine_type", "engine_vendor"), "unused"),
    **dict.fromkeys(("cancellation_policy", "total_fleet_count", "number_of_reviews"), "unused"),
}


def tables(rows):
    rng, firms = np.random.default_rng(0), rows // 4

    def some_blank(values):
        return pd.Series(values).mask(rng.random(len(values)) < 0.1)

    companies = {
        "id": rng.permutation(firms) + 10**6,
        "company_rating": some_blank([f"{each}%" for each in rng.integers(50, 101, firms)]),
        "company_location": some_blank(rng.choice(["Niue", "Peru", "Chad"], firms)),
        "total_fleet_count": rng.integers(1, 40, firms),
        "iata_approved": rng.choice(["t", "f"], firms),
    }
    shuttles = {
        "id": rng.permutation(rows),
        "shuttle_location": rng.choice(["Niue", "Peru", "Chad"], rows),
        "shuttle_type": rng.choice(["V5", "F5", "V2"], rows),
        "engine_type": rng.choice(["Quantum", "Plasma"], rows),
        "engine_vendor": rng.choice(["Theta", "Banks"], rows),
        "engines": rng.integers(1, 5, rows),
        "passenger_capacity": rng.integers(2, 12, rows),
        "cancellation_policy": rng.choice(["strict", "flexible"], rows),
        "crew": rng.integers(1, 9, rows),
        "d_check_complete": rng.choice(["t", "f"], rows),
        "moon_clearance_complete": rng.choice(["t", "f"], rows),
        "company_id": rng.choice(companies["id"], rows),
    }
    price = 300 * shuttles["engines"] + 100 * shuttles["passenger_capacity"]
    shuttles["price"] = [f"${each:,.1f}" for each in price + rng.normal(900, 150, rows)]
    reviews = {
        "shuttle_id": rng.permutation(rows),
        "review_scores_rating": some_blank(rng.integers(20, 101, rows)),
        **{f"review_scores_{each}": rng.integers(2, 11, rows) for each in SCORES},
        "number_of_reviews": rng.integers(0, 200, rows),
        "reviews_per_month": some_blank(rng.random(rows).round(2)),
    }
    found = {"companies": companies, "shuttles": shuttles, "reviews": reviews}
    return {name: pd.DataFrame(columns) for name, columns in found.items()}


def starter(folder, rows=3000):
    raw = tables(rows)
    catalog = {name: csv(f"01_raw/{name}") for name in raw}
    for name in ("clean_companies", "clean_shuttles", "table"):
        catalog[name] = {"type": "pandas.ParquetDataset", "filepath": f"data/02/{name}.parquet"}
    catalog["regressor"] = {"type": "pickle.PickleDataset", "filepath": "data/06_models/model.pkl"}
    project = KedroProject.create(folder, "regressor", REGISTRY, catalog, {"features": FEATURES})
    for name, table in raw.items():
        project.write(f"data/01_raw/{name}.csv", table.to_csv(index=False))
    return project
