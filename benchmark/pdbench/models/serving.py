"""What a published model needs of MLflow's scoring server. Only a process that has loaded one imports this."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv
from mlflow.exceptions import MlflowException
from mlflow.protos.databricks_pb2 import BAD_REQUEST
from mlflow.pyfunc import scoring_server

from pdbench.support.errors import InputError

_parse_for_other_models = scoring_server.parse_csv_input
_text_columns: set[str] = set()


class RefusedLoans(InputError, MlflowException):
    """The server tells its client the message of an `MlflowException`, and of no other error."""

    def __init__(self, problem: str) -> None:
        MlflowException.__init__(self, problem, BAD_REQUEST)
        self.problem = problem
        self.key = ()
        self.place = ""


def read_csv_as_written(columns: Iterable[str]) -> None:
    """Have this process's scoring server keep the text of these columns.

    Whatever the signature, it would read the levels `NA` and `None` as missing, and it has no setting or hook for
    that. Nor can the model refuse such a request: it is handed only the parsed table, in which a lost level looks
    like any missing value. So the server's reader is replaced, since the other choice is a wrong PD.
    """
    _text_columns.update(columns)
    scoring_server.parse_csv_input = _parse_csv


def _parse_csv(csv_input: Any, schema: Any = None) -> pd.DataFrame:
    if schema and any(column["type"] != "any" for column in schema.to_dict()):
        return _parse_for_other_models(csv_input, schema)
    content = csv_input.read().encode() if hasattr(csv_input, "read") else Path(csv_input).read_bytes()
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True),
            convert_options=pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(_text_columns, pa.string())),
        )
    except pa.ArrowInvalid as error:
        raise RefusedLoans(f"expected a header and rows of equal length, separated by commas: {error}") from None
    return table.to_pandas()
