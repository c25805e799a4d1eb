"""From a model and its data to evidence. It knows its surroundings only as a `ModelSource`."""
