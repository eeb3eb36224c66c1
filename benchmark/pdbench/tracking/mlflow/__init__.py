"""Everything that knows MLflow. A study leaves importing it to a helper, `python -m pdbench.tracking.mlflow`."""

UI_PORT = 5000
DATABASES = ("sqlite", "postgresql", "mysql", "mssql")
# The key of each saved view: that of the verdicts and, with its name, that of the latest models of each kind of run.
VERDICTS_VIEW = "pdbench-verdicts"
MODELS_VIEWS = {
    "study": ("pdbench", "Latest models side by side"),
    "monitor": ("pdbench-monitor", "Latest monitor run's models"),
}
KIND_TAG = "pdbench.kind"
PARENT = "mlflow.parentRunId"
DESCRIPTION = "mlflow.note.content"
VALIDATOR = "**Validator: "  # opens the line of a description that gives the review's conclusion
WORKFLOW = "?workflowType=machine_learning"  # without it, the UI opens on its GenAI pages
TAG_LIMIT = 5000  # characters; older servers refuse more
PARAM_LIMIT = 6000
# Metric keys that start with these have a step for each fold, cohort or horizon.
BY_FOLD = "fold/"
BY_COHORT = "cohort/"
BY_HORIZON = "horizon/"


def cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def root_cause(error: BaseException) -> str:
    """Return "Connection refused" rather than the three errors that the HTTP libraries wrap around it."""
    while cause := error.__cause__ or error.__context__:
        error = cause
    return " ".join(str(error).split()) or type(error).__name__


class Refusal(Exception):
    """A reason of pdbench's own not to use a store. The user is told it whole."""
