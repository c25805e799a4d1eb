"""From a household survey to a model of who holds a retirement account."""

from kedro.pipeline import Node, Pipeline

from privacy_demo.pipelines.savings import nodes


def create_pipeline() -> Pipeline:
    splits = ["savers_X_train", "savers_X_test", "savers_y_train", "savers_y_test"]
    return Pipeline(
        [
            Node(nodes.load_households, None, "households", name="load_households"),
            Node(nodes.split, "households", splits, name="split_households"),
            Node(
                nodes.train,
                ["savers_X_train", "savers_y_train", "params:saver_features"],
                "saver_model",
                name="train_saver_model",
            ),
        ]
    )
