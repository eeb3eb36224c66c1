"""Everything that knows MLflow. A study leaves importing it to a helper, `python -m pdbench.tracking.mlflow`."""

UI_PORT = 5000
DATABASES = ("sqlite", "postgresql", "mysql", "mssql")
VIEW = "pdbench"  # the key of the saved view that sets a study's models side by side
WORKFLOW = "?workflowType=machine_learning"  # without it, the UI opens on its GenAI pages
TAG_LIMIT = 5000  # characters; older servers refuse more
PARAM_LIMIT = 6000
# Metric keys that start with these have a step for each fold or cohort.
BY_FOLD = "fold/"
BY_COHORT = "cohort/"


def cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


class Refusal(Exception):
    """A reason of pdbench's own not to use a store. The user is told it whole."""
