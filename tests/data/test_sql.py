import datetime
import json
import socket
import sqlite3
import subprocess
import sys
import traceback
from contextlib import closing
from decimal import Decimal

import pandas as pd
import pytest
import sqlalchemy
from hypothesis import given
from hypothesis import strategies as st

import pdbench
from pdbench.config import load_config
from pdbench.config.data import Source
from pdbench.config.database import Sql
from pdbench.data.sources import connections, queries
from pdbench.data.sources.cells import ResultColumn
from pdbench.data.sources.files import read_table
from pdbench.data.sources.header import Wanted
from pdbench.study.score import score_file
from pdbench.support.errors import InputError
from postgres import PASSWORD, USER, cluster, free_port

CHAMPION = {"name": "production", "type": "scored", "column": "pd"}
QUERY = "select * from loans"


@pytest.fixture(scope="module")
def postgres_url():
    with cluster() as url:
        yield url


def filled(url, loans, monkeypatch):
    monkeypatch.setenv("LOANS_DB", url)
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    loans.to_sql("loans", engine, index=False, if_exists="replace")
    return engine


@pytest.fixture
def postgres(postgres_url, loans, monkeypatch):
    return filled(postgres_url, loans, monkeypatch)


@pytest.fixture
def sqlite(tmp_path, loans, monkeypatch):
    return filled(f"sqlite:///{tmp_path}/secret book #1.db", loans, monkeypatch)


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    return request.getfixturevalue(request.param)


def result(query):
    return read_table(Sql(url_env="LOANS_DB", query=query), Wanted(), Source())


def values(query):
    table = result(query)
    return {name: table.column(name).values.to_pylist() for name in table.names}


def refused(query=QUERY):
    """Return all that a traceback would show of the error."""
    with pytest.raises(InputError) as caught:
        result(query)
    return "".join(traceback.format_exception(caught.value.with_traceback(None)))


def config(query=QUERY, **source):
    source = source or {"sql": {"url_env": "LOANS_DB", "query": query}}
    roles = {"id": "loan_id", "date": "opened", "target": "bad", "features": ["income", "rate", "term", "region"]}
    return {"data": source | roles, "champion": CHAMPION, "output": {"formats": ["html"]}}


def test_postgres_types_are_kept_whatever_the_first_batch_holds(postgres, monkeypatch):
    monkeypatch.setattr(queries, "BATCH_CELLS", 9)
    read = values("""
        select * from (values
        (1, null::bigint, null::numeric, null::numeric, null::date, null::timestamptz, null::bool, null::jsonb, null),
        (2, 9007199254740993, 0.10, 123456789012345678901234, '9999-12-31', '2020-01-01 00:30+01', true, '[1]', null),
        (3, -1, 12, 7.00, '2020-02-29', '2020-07-01 00:00+00', false, '{}', null)
        ) as t (n, big, amount, account, day, instant, flag, note, nothing)""")
    assert read["big"] == [None, 2**53 + 1, -1]
    assert read["amount"] == [None, 0.1, 12.0]
    assert read["account"] == [None, "123456789012345678901234", "7"]
    assert read["day"] == [None, datetime.date(9999, 12, 31), datetime.date(2020, 2, 29)]
    assert read["instant"][1] == datetime.datetime(2019, 12, 31, 23, 30, tzinfo=datetime.UTC)
    assert [str(flag) for flag in read["flag"]] == ["None", "True", "False"]
    assert read["nothing"] == [None] * 3


def test_sqlites_mixed_types_lose_nothing(sqlite):
    read = values("select 1 n, 2 amount, 'n/a' code, 9007199254740993 id union all select 2, 2.5, 7, 0.5")
    assert read == {"n": [1, 2], "amount": [2.0, 2.5], "code": ["n/a", "7"], "id": ["9007199254740993", "0.5"]}


CELLS = [None, 1, 2**53 + 1, 2**70, 1.0, -0.0, 2.5, 1e22, Decimal("1.50"), Decimal(3), "a", True, b"\xff"]
CELLS += [datetime.date(2020, 1, 1), datetime.datetime(2020, 1, 1), datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC)]


@given(st.lists(st.sampled_from(CELLS), min_size=1, max_size=4), st.integers(1, 3), st.sampled_from(".,"))
def test_a_column_does_not_depend_on_its_batches(cells, size, mark):
    whole, batched = ResultColumn(mark), ResultColumn(mark)
    whole.add(cells)
    for start in range(0, len(cells), size):
        batched.add(cells[start : start + size])
    assert batched.finish().equals(whole.finish())


def test_postgres_keeps_the_rows_until_they_are_asked_for(postgres):
    assert values("select count(*) as open from pg_cursors where name <> ''") == {"open": [1]}


def test_the_query_goes_as_written(database):
    query = "select '100%' as a, ':b %s %(c)s ?' as b from loans where region like 'North%' limit 1; -- 5%"
    assert values(query) == {"a": ["100%"], "b": [":b %s %(c)s ?"]}


@pytest.mark.parametrize(
    "query",
    [
        "delete from loans",
        "delete from loans returning *",
        "drop table loans",
        "with gone as (delete from loans returning *) select * from gone",
        "select 1; commit; delete from loans; commit",
    ],
)
def test_a_query_changes_nothing(database, query):
    assert "data.sql.query" in refused(query)
    assert result(QUERY).rows == 120


def test_postgres_is_read_only_even_for_what_no_rollback_undoes(postgres):
    with postgres.begin() as connection:
        connection.exec_driver_sql("create sequence numbers")
    assert "read-only" in refused("select nextval('numbers')")


def test_a_date_without_end_is_explained(postgres):
    assert "nullif" in refused("select 'infinity'::date as valid_to")


def test_the_hash_is_of_the_rows_and_not_of_their_order(database):
    def sha256(query):
        return result(query).provenance.query_sha256

    columns = "select term, region, income from loans"
    assert sha256(f"{columns} order by rate") == sha256(f"{columns} order by pd desc")
    assert values(f"{columns} order by rate") == values(f"{columns} order by pd desc")
    pairs = ["'a', 1 union all select 'b', 2", "'a', 2 union all select 'b', 1", "'ab', 1 union all select '', 2"]
    pairs += ["'ab', 1 union all select null, 2", "'a', 1 union all select 'c', 2"]
    assert len({sha256(f"select 'z' as x, 0 as y union all select {pair}") for pair in pairs}) == len(pairs)


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("select * from laons", "laons"),
        ("selct 1", "syntax error"),
        (f"{QUERY} where 1 = 0", "returns no rows"),
        ("select pd, rate as pd from loans", "more than one column called 'pd'"),
    ],
)
def test_a_bad_query_is_explained(database, query, said):
    assert said in refused(query)


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("", "LOANS_DB is not set"),
        ("host=127.0.0.1 password=hunter2", "must hold a SQLAlchemy URL"),
        ("postgres://ann:hunter2@127.0.0.1:{port}/vault", "no database called 'postgres'"),
        ("mssql+pymssql://ann:hunter2@127.0.0.1:{port}/vault", "pip install pymssql"),
        ("postgresql+psycopg://ann:hunter2@127.0.0.1:{port}/vault", "no server is listening"),
        ("sqlite:///{folder}/vault.db", "no such file"),
        ("sqlite:///file:{folder}/vault.db?uri=true&mode=rwc", "no such file"),
    ],
)
def test_a_bad_url_is_explained_and_not_shown(url, said, monkeypatch, tmp_path):
    monkeypatch.setenv("LOANS_DB", url.format(port=free_port(), folder=tmp_path))
    message = refused()
    assert said in message
    assert not any(secret in message for secret in ("hunter2", "127.0.0.1", "vault", "ann:"))
    assert not list(tmp_path.iterdir())


def test_a_silent_server_is_given_up_on(monkeypatch):
    monkeypatch.setattr(connections, "CONNECT_SECONDS", 2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("LOANS_DB", f"postgresql+psycopg://ann@127.0.0.1:{silent.getsockname()[1]}/vault")
        assert "did not answer" in refused()


def test_the_servers_own_errors_show_no_part_of_the_url(postgres, postgres_url, monkeypatch):
    assert '"***"' in refused("select current_user::text::int")
    assert "closed the connection" in refused("select pg_terminate_backend(pg_backend_pid())")
    monkeypatch.setenv("LOANS_DB", postgres_url.replace(PASSWORD, "wrong"))
    assert "refused the login" in refused() and USER not in refused()


URL = "postgresql://ann:hunter2@vault/loans"


@pytest.mark.parametrize(
    "source",
    [{"sql": {"url_env": URL, "query": QUERY}}, {"sql": {"url": URL, "query": QUERY}}, {"sql": URL}, {"path": URL}],
)
def test_a_url_in_the_config_is_refused_and_not_repeated(source):
    with pytest.raises(InputError, match="environment variable") as caught:
        pdbench.check(config(**source))
    assert "vault" not in str(caught.value)


def test_a_file_and_a_query_are_not_both_given():
    with pytest.raises(InputError, match="either `path` or `sql`"):
        load_config(config(path="loans.csv", sql={"url_env": "LOANS_DB", "query": QUERY}))


def test_a_comma_that_cut_the_query_short_is_named(tmp_path):
    (tmp_path / "study.yaml").write_text("data:\n  sql: {url_env: LOANS_DB, query: select pd, bad from loans}\n")
    with pytest.raises(InputError, match="a comma ends the query"):
        load_config(tmp_path / "study.yaml")


def test_an_sqlite_file_as_the_path_points_to_the_key(refusal, tmp_path):
    with closing(sqlite3.connect(tmp_path / "loans.db")) as file:
        file.execute("create table loans (pd)")
    assert "`data.sql`" in refusal(tmp_path / "loans.db")


def test_one_study_gives_the_same_results_from_postgres_parquet_and_csv(postgres_url, loans, monkeypatch, tmp_path):
    book = pd.concat([loans.assign(income=loans["income"].round() + copy) for copy in range(10)], ignore_index=True)
    book["loan_id"] = [f"{number:05d}" for number in book.index]
    filled(postgres_url, book, monkeypatch)
    book.to_parquet(tmp_path / "loans.parquet")
    book.to_csv(tmp_path / "loans.csv", index=False)
    query = "select loan_id, opened::date, income::numeric(12, 2), rate, term, region, pd, bad = 1 as bad from loans"
    trained = {"split": {"random": 0.4}, "challengers": [{"name": "card", "type": "woe_logistic"}]}
    first = pdbench.run(config(f"{query} order by random()") | trained, mlflow=False, fresh=True)
    for name in ("loans.parquet", "loans.csv"):
        other = pdbench.run(config(path=str(tmp_path / name)) | trained, mlflow=False, fresh=True)
        pd.testing.assert_frame_equal(other.metrics, first.metrics, check_exact=True)
        pd.testing.assert_frame_equal(other.predictions, first.predictions, check_exact=True)
        assert other.verdict == first.verdict
    written = b"".join(path.read_bytes() for path in first.folder.rglob("*") if path.is_file())
    assert not any(secret.encode() in written for secret in (USER, PASSWORD, "127.0.0.1"))


def test_verify_runs_the_recorded_query_only_when_allowed(sqlite, loans, tmp_path, monkeypatch):
    query = "select * from (select *, 1 as account_key from loans) where account_key = 1 and pd > 0"
    run = pdbench.run(config(query), mlflow=False)
    assert run.manifest["config"]["data"]["sql"]["query"] == query
    assert run.manifest["data"]["query_sha256"] == run.manifest["data"]["sha256"]
    assert "secret book" not in json.dumps(run.manifest) and "duckdb" in run.manifest["versions"]
    with pytest.raises(InputError, match=r"hashes match.*LOANS_DB.*--allow-query.*--data"):
        pdbench.verify(run.folder)
    assert pdbench.verify(run.folder, allow_query=True).ok

    with sqlite.begin() as connection:
        connection.exec_driver_sql("update loans set pd = 0.5 where loan_id = '00007'")
    assert "query's result is not" in str(pdbench.verify(run.folder, allow_query=True))

    monkeypatch.delenv("LOANS_DB")
    loans.sample(frac=1, random_state=0).to_csv(tmp_path / "export.csv", index=False)
    assert pdbench.verify(run.folder, tmp_path / "export.csv").problems == []
    assert not pdbench.verify(run.folder, loans.assign(pd=loans["pd"] / 2)).ok


@pytest.mark.parametrize("grouped", [{}, {"count": "n", "id": None, "target": {"column": "bad", "bad": 1, "good": 0}}])
def test_another_releases_run_is_scored_again_from_its_query(sqlite, grouped):
    study = config("select *, 1 + term / 60 as n from loans")
    study["data"] |= {"derive": {"halved": "pd / 2"}, "where": "rate > 0.03", **grouped}
    study["champion"] = CHAMPION | {"column": "halved"}
    run = pdbench.run(study, mlflow=False)
    path = run.folder / "manifest.json"
    manifest = json.loads(path.read_text(encoding="utf-8"))
    manifest["versions"]["pdbench"] = "0.0.9"
    path.write_text(json.dumps(manifest))
    assert "The saved models give the same" in str(pdbench.verify(run.folder, allow_query=True))
    with sqlite.begin() as connection:
        connection.exec_driver_sql("update loans set bad = 1 - bad where loan_id = '00007'")
    assert "query's result is not" in str(pdbench.verify(run.folder, allow_query=True))


def test_monitor_and_score_read_what_they_are_given(sqlite, loans, tmp_path, monkeypatch):
    run = pdbench.run(config(), mlflow=False)
    monkeypatch.delenv("LOANS_DB")
    newer = loans.assign(opened=loans["opened"] + pd.Timedelta(days=1000), loan_id="n" + loans["loan_id"])[:100]
    newer.to_parquet(path := tmp_path / "newer.parquet")
    for source in (newer, path):
        monitored = pdbench.monitor(run.folder, source, mlflow=False, observed_until="2026-01-01")
        assert monitored.manifest["data"]["rows_read"] == 100
    assert pdbench.verify(monitored.folder).ok
    assert "Scored 100 loans" in score_file(run.folder, path, "production", tmp_path / "pds.csv")[0]


def test_a_dataframe_replaces_the_query(loans, monkeypatch):
    monkeypatch.delenv("LOANS_DB", raising=False)
    assert "query_sha256" not in pdbench.check(config(), loans)["data"]


def test_a_study_of_a_file_imports_no_database_library(loans, tmp_path):
    loans.to_parquet(path := tmp_path / "loans.parquet")
    program = f"import pdbench, sys; pdbench.check({config(path=str(path))}); print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert not {"sqlalchemy", "deltalake", "duckdb"} & set(imported.split())


def test_a_misspelt_name_in_double_quotes_is_no_text(database):
    assert "incom" in refused('select "incom" as earnings from loans')
    found = values("""select "term" as "a""b`c", '"x"' as said from loans -- it's "one" """)
    assert (set(found['a"b`c']), set(found["said"])) == ({36, 60}, {'"x"'})
