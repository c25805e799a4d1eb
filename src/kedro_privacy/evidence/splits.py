"""The parts of a policy that say how its model and its splits are stored."""

from typing import Annotated

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from kedro_privacy.core.documents import Document, Name, Names, Number

Keys = Annotated[
    Names,
    BeforeValidator(lambda value: [value] if isinstance(value, int) else value),
    WithJsonSchema({"type": ["string", "integer", "array"]}),
]


class Split(Document):
    """The arguments with which the training code calls `train_test_split`."""

    test_size: Annotated[Number, Field(gt=0)] = 0.25
    """A share of the rows, or a number of them."""
    random_state: Annotated[int, Field(ge=0, lt=2**32)] | None = None
    stratify: bool | Name = False
    """True for the label, or the name of a column."""
    shuffle: bool = True

    @model_validator(mode="after")
    def _repeatable(self) -> "Split":
        if self.test_size > 1 and self.test_size % 1:
            raise ValueError("`test_size` is a share, such as 0.25, or a whole number of rows")
        if self.shuffle and self.random_state is None:
            raise ValueError(
                "a shuffled split cannot be made again without its `random_state`. If the "
                "training code has none, give it one and train again"
            )
        if self.stratify and not self.shuffle:
            raise ValueError("`stratify` needs `shuffle: true`")
        return self


class Unscaled(Document):
    """The tables that X was scaled or encoded from. One table may hold the rows of both."""

    train: Name
    test: Name
