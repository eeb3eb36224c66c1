"""Everything that knows MLflow. Only the helper process, `python -m pdbench.reporting.mlflow`, imports it."""

UI_PORT = 5000
WORKFLOW = "?workflowType=machine_learning"  # without it, the UI opens on its GenAI pages
