import json
import socket
import sys

import pandas as pd
import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

import pdbench


@pytest.fixture
def table(loans, tmp_path):
    """Partitioned, and at version 1, which deleted the long loans."""
    folder = tmp_path / "the lake" / "loans"
    write_deltalake(folder, pa.Table.from_pandas(loans, preserve_index=False), partition_by=["region"])
    DeltaTable(folder).delete("term = 60")
    return folder


def commit(table, *actions):
    (table / "_delta_log" / f"{2:020d}.json").write_text("\n".join(map(json.dumps, actions)))


def test_only_the_current_rows_are_read_with_their_partitions(table, loans, read, contents):
    book = read(table)
    pd.testing.assert_frame_equal(contents(book), contents(read(loans[loans["term"] == 36])))
    assert book.provenance.delta_version == 1


def test_a_column_added_later_is_missing_in_the_earlier_rows(table, loans, read):
    later = pa.Table.from_pandas(loans[:5].assign(loan_id=list("abcde"), age=range(30, 35)), preserve_index=False)
    write_deltalake(table, later, mode="append", schema_mode="merge", partition_by=["region"])
    assert pd.Series(read(table, features=["age"]).features.get("age")).count() == 5


def test_verify_reads_the_recorded_version_and_notices_a_changed_file(table):
    data = {"path": str(table), "target": "bad"}
    champion = {"name": "production", "type": "scored", "column": "pd"}
    run = pdbench.run({"data": data, "champion": champion, "output": {"formats": ["html"]}}, mlflow=False)
    assert run.manifest["data"]["delta_version"] == 1
    DeltaTable(table).delete("pd > 0.5")
    found = pdbench.verify(run.folder)
    assert found.ok and "now at version 2" in str(found)
    for path in table.rglob("*.parquet"):
        loans = pd.read_parquet(path, partitioning=None)
        loans.assign(rate=0.0).to_parquet(path)
    assert "has changed" in str(pdbench.verify(run.folder))


def test_a_path_within_a_table_points_to_its_folder(table, refusal):
    assert "Name the table's own folder" in refusal(next(table.rglob("*.parquet")))


def test_the_extra_is_named_if_it_is_missing(table, refusal, monkeypatch):
    monkeypatch.setitem(sys.modules, "deltalake", None)
    assert "pip install 'pdbench[deltalake]'" in refusal(table)


def test_deletion_vectors_are_refused(table, refusal):
    features = dict.fromkeys(["readerFeatures", "writerFeatures"], ("deletionVectors", "timestampNtz"))
    commit(table, {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}})
    assert "deletionvectors" in refusal(table).lower().replace(" ", "")  # an old release refuses in its own words


@pytest.mark.parametrize("place", ["http://127.0.0.1:{port}/x.parquet", "file://{outside}", "../../outside.parquet"])
def test_nothing_outside_the_folder_is_read(place, table, loans, refusal, tmp_path):
    loans.to_parquet(outside := tmp_path / "outside.parquet")
    with socket.create_server(("127.0.0.1", 0)) as server:
        path = place.format(port=server.getsockname()[1], outside=outside)
        added = {"path": path, "partitionValues": {"region": "NA"}, "size": outside.stat().st_size}
        commit(table, {"add": added | {"modificationTime": 0, "dataChange": True}})
        assert "the Delta table loans" in refusal(table)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_checkpoint_is_read_unless_it_points_to_other_files(table, read, refusal):
    rows = read(table).rows_read
    DeltaTable(table).create_checkpoint()
    assert read(table).rows_read == rows
    name = f"{1:020d}.checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json"
    (table / "_delta_log" / name).write_text(json.dumps({"sidecar": {"path": "elsewhere.parquet"}}))
    assert "point to other files" in refusal(table)
