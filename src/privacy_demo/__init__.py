"""An ordinary Kedro project with two models, which uses only the public interface."""
