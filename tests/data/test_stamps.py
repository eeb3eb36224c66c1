"""A data file that changes between its first byte being read and its hash being taken."""

import hashlib
import os

import pytest

from pdbench.config.data import Source
from pdbench.data import book
from pdbench.data.sources.files import read_table
from pdbench.data.sources.header import Wanted
from pdbench.support.errors import InputError


def replace(path):
    (other := path.with_name("other")).write_bytes(path.read_bytes()[::-1])
    other.replace(path)


def rewrite_keeping_size_and_time(path):
    before = path.stat()
    path.write_bytes(path.read_bytes()[::-1])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def append(path):
    with path.open("ab") as file:
        file.write(b"\n")


@pytest.mark.parametrize("change", [replace, rewrite_keeping_size_and_time, append, os.remove])
@pytest.mark.parametrize("name", ["loans.csv", "scores.csv"])
def test_a_study_is_refused_if_either_file_changes(change, name, loans, refusal, monkeypatch, tmp_path):
    loans.drop(columns="pd").to_csv(tmp_path / "loans.csv", index=False)
    loans[["loan_id", "pd"]].to_csv(tmp_path / "scores.csv", index=False)
    order = book.canonical_order
    monkeypatch.setattr(book, "canonical_order", lambda *given: change(tmp_path / name) or order(*given))
    said = refusal(tmp_path / "loans.csv", scores={"path": str(tmp_path / "scores.csv")})
    assert f"{name} changed while it was being read" in said


def test_columns_are_never_taken_from_two_versions_of_a_file(loans, tmp_path):
    loans.to_parquet(path := tmp_path / "loans.parquet")
    table = read_table(path, Wanted({"pd": (), "bad": ()}), Source())
    assert table.hashes() == {str(path.resolve()): hashlib.sha256(path.read_bytes()).hexdigest()}
    loans[::-1].to_parquet(path)
    with pytest.raises(InputError, match="changed while it was being read"):
        table.column("bad")


def test_a_link_that_is_pointed_at_another_file_is_a_change(loans, tmp_path):
    for month in ("may", "june"):
        loans.assign(month=month).to_csv(tmp_path / f"{month}.csv")
    (latest := tmp_path / "latest.csv").symlink_to("may.csv")
    table = read_table(latest, Wanted({"pd": ()}), Source())
    latest.unlink()
    latest.symlink_to("june.csv")
    with pytest.raises(InputError, match="changed while it was being read"):
        table.hashes()
