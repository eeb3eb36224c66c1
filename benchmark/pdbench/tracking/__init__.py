"""Publish run folders to MLflow."""
