import json

import pandas as pd
import pytest
import yaml

import pdbench
from pdbench.config import load_config
from pdbench.record.configs import public_config
from pdbench.study.report import render_again
from pdbench.support.errors import InputError
from pdbench.support.redaction import redact, without_secrets
from record.studies import PRODUCTION, edited_manifest, everything_in, write_study

ADDRESSES = [
    "postgresql://ann:sesame@db/loans",
    "postgresql+psycopg://ann@bank.example:se/same sesame@db:5432/loans",
    "https://sesame@files.example/loans.csv",
    "https://files.example/loans.csv?sv=1&sig=sesame",
    "jdbc:sqlserver://db:1433;user=ann;password=sesame",
    "jdbc:oracle:thin:ann/sesame@db:1521/loans",
    "Driver={ODBC};Server=db;UID=ann;PWD={se;sesame}",
    "AccountName=bank;AccountKey=sesame==;",
    "host=db password=sesame user=ann",
    "ann:sesame@db:5432/loans",
]
SECRET_NAMES = """
    password PASSWORD db_passwd PWD pass passphrase password2 password_prod clientSecret client-secret CLIENTSECRET
    secrets private_key privateKey PRIVATEKEY private.key private_key_pem apiKey APIKey x-api-key api_keys openai_key
    aws_access_key_id aws_secret_access_key token hfToken refresh_token Authorization auth credentials_json
"""
INNOCENT_NAMES = """
    max_tokens tokenizer token_pattern pad_token key sort_key group_key public_key monkey keywords n_keys author
    passes bypass passthrough secretary secret_name password_file token_url api_key_env max_depth
"""


@pytest.mark.parametrize("name", SECRET_NAMES.split())
def test_an_argument_named_like_a_secret_is_left_out_at_any_depth(name):
    assert without_secrets({name: "sesame", "clients": [{name: "sesame"}]}) == {"clients": [{}]}


def test_innocent_settings_stay():
    settings = dict.fromkeys(INNOCENT_NAMES.split(), "text") | {"use_token": True, "n_pass": 3, "password": None}
    settings["paths"] = ["s3://bucket/loans@2020.csv", "C:/data/loans_?.csv", "models:/pd@champion", "a:b@c"]
    settings["texts"] = ("has_password=yes", "http://host:5000 is run by ann@bank.example", "Bearer instruments")
    assert without_secrets(settings) == settings


def test_a_message_that_quotes_a_secret_argument_loses_it():
    assert redact("key 'sesame' refused at depth 3", {"apiKey": "sesame", "depth": 3}) == "key '***' refused at depth 3"


@pytest.mark.parametrize("address", ADDRESSES)
def test_a_password_in_a_path_is_neither_recorded_nor_quoted(address):
    data = {"path": address, "target": "bad", "id": "loan", "scores": {"path": address}}
    config = load_config({"title": f"Loans of {address}", "data": data, "champion": PRODUCTION})
    assert "sesame" not in json.dumps(public_config(config))
    with pytest.raises(InputError) as refusal:
        pdbench.check(config)
    assert "sesame" not in str(refusal.value) + repr(refusal.value)


def test_a_password_reaches_no_file_of_a_run(tmp_path):
    config = yaml.safe_load(write_study(tmp_path).read_text())
    config["data"]["path"] = ADDRESSES[0]
    folder = pdbench.run(config, pd.read_csv(tmp_path / "loans.csv"), mlflow=False).folder
    assert b"sesame" not in everything_in(folder)


def test_a_password_that_an_earlier_release_recorded_goes_no_further(copied):
    with edited_manifest(copied) as manifest:
        manifest["config"]["data"]["path"] = ADDRESSES[0]
    render_again(copied, ["html"], None)
    assert b"sesame" not in (copied / "report.html").read_bytes()
    with pytest.raises(InputError, match="records a password"):
        pdbench.publish(copied)
