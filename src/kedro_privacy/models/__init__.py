"""The user's model: how to predict with it, and how to fit it again on other rows and columns."""
