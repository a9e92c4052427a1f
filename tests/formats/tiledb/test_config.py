import json

import pytest

from storeload.errors import InputError
from storeload.formats.tiledb.config import translated

ENDPOINT = "http://127.0.0.1:9"


@pytest.mark.parametrize(
    ("url", "options", "expected"),
    [
        (
            "s3://b/a",
            {"key": "k", "secret": "s", "token": "t", "endpoint_url": ENDPOINT, "client_kwargs": {"region_name": "r"}},
            {
                "vfs.s3.aws_access_key_id": "k",
                "vfs.s3.aws_secret_access_key": "s",
                "vfs.s3.aws_session_token": "t",
                "vfs.s3.endpoint_override": ENDPOINT,
                "vfs.s3.region": "r",
                "vfs.s3.scheme": "http",
                "vfs.s3.use_virtual_addressing": "false",
            },
        ),
        (
            "s3://b/a",
            {"anon": True, "requester_pays": True, "config_kwargs": {"read_timeout": 1.5}},
            {"vfs.s3.no_sign_request": "true", "vfs.s3.requester_pays": "true", "vfs.s3.request_timeout_ms": "1500"},
        ),
        ("gs://b/a", {"token": "anon", "project": "p"}, {"vfs.gcs.project_id": "p", "vfs.gcs.endpoint": ENDPOINT}),
        (
            "/a",
            {"vfs": {"min_batch_size": 1}, "sm.io_concurrency_level": 4},
            {"vfs.min_batch_size": "1", "sm.io_concurrency_level": "4"},
        ),
    ],
)
def test_the_usual_storage_options_become_tiledbs(url, options, expected):
    config = translated(url, options)
    assert {name: config[name] for name in expected} == expected


def test_a_profile_gives_its_keys_and_region(tmp_path, monkeypatch):
    (tmp_path / "config").write_text("[profile lab]\nregion=r\naws_access_key_id=k\naws_secret_access_key=s\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    config = translated("s3://b/a", {"profile": "lab"})
    assert [config[f"vfs.s3.{name}"] for name in ("region", "aws_access_key_id", "aws_secret_access_key")] == list(
        "rks"
    )


def test_a_service_accounts_key_is_read_from_its_file(tmp_path):
    key = {"type": "service_account", "private_key": "dummy"}
    (tmp_path / "key.json").write_text(json.dumps(key))
    config = translated("gs://b/a", {"token": str(tmp_path / "key.json")})
    assert json.loads(config["vfs.gcs.service_account_key"]) == key


@pytest.mark.parametrize(
    ("url", "options", "said"),
    [
        ("s3://b/a", {"version_aware": True}, "no counterpart to the storage option 'version_aware'"),
        ("s3://b/a", {"vfs.min_bach_size": 1}, "Did you mean 'vfs.min_batch_size'"),
        ("gs://b/a", {"token": "browser"}, "cannot use this token"),
    ],
)
def test_an_option_that_would_have_no_effect_is_refused(url, options, said):
    with pytest.raises(InputError, match=said):
        translated(url, options)
