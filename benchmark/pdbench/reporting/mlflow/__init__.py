"""Everything that knows MLflow. Only the helper process, `python -m pdbench.reporting.mlflow`, imports it."""

UI_PORT = 5000
VIEW = "pdbench"  # the key of the saved view that sets a study's models side by side
WORKFLOW = "?workflowType=machine_learning"  # without it, the UI opens on its GenAI pages
