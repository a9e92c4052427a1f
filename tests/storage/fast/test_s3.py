"""MinIO checks every signature, so these prove the signing."""

import asyncio
import json
import sys
from datetime import UTC, datetime, timedelta

import botocore.session
import pytest
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from storeload.errors import Cause, ReadError
from storeload.storage.fast import s3
from storeload.storage.meter import metering
from storeload.storage.store import Read
from tests.support.servers import minio

KEYS = ["plain/0.0", "a b+c", "100%25 é☃", "q?x=1&y#z", "t:~!*'()[]@,;$"]
REGION = "eu-west-2"


def client(server, service):
    keys = {"aws_access_key_id": server.key, "aws_secret_access_key": server.secret}
    return botocore.session.Session().create_client(
        service, REGION, endpoint_url=server.endpoint, verify=server.ca_file, **keys
    )


@pytest.fixture(scope="module", params=[False, True], ids=["http", "tls"])
def server(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MINIO_SITE_REGION", REGION)
        with minio(tmp_path_factory.mktemp("minio"), tls=request.param) as server:
            writer = client(server, "s3")
            writer.create_bucket(Bucket="bucket", CreateBucketConfiguration={"LocationConstraint": REGION})
            for key in KEYS:
                writer.put_object(Bucket="bucket", Key=f"my data/{key}", Body=key.encode() * 50_000)
            yield server


def located(server, region=REGION, **changes):
    url, options = server.locate("bucket/my data")
    options["client_kwargs"]["region_name"] = region
    return url, options | changes


async def test_keys_with_odd_characters_are_read_whole_and_by_range(server, fast):
    store = await fast(*located(server, requester_pays=True))
    with metering() as meter:
        assert await store.fetch([*map(Read, KEYS), Read("absent")]) == [*(key.encode() * 50_000 for key in KEYS), None]
        assert await store.fetch([Read(key, 1, 3) for key in KEYS]) == [key.encode()[1:3] for key in KEYS]
    assert (meter.requests, meter.retries, meter.heads) == (11, 0, 0)


@pytest.mark.parametrize(
    ("changes", "code"), [({"secret": "wrong"}, "SignatureDoesNotMatch"), ({"anon": True}, "AccessDenied")]
)
async def test_wrong_credentials_are_denied_and_not_taken_for_absence(server, fast, changes, code):
    with pytest.raises(PermissionError, match=code):
        await (await fast(*located(server, **changes))).get(KEYS[0])


async def test_a_bucket_in_another_region_is_found_once(server, fast):
    store = await fast(*located(server, region="us-west-1"))
    assert await store.fetch([Read(key, 0, 1) for key in KEYS]) == [key.encode()[:1] for key in KEYS]
    with metering() as meter:
        await store.get(KEYS[0])
    assert (meter.requests, meter.statuses) == (1, {})


async def test_a_certificate_is_checked_unless_that_is_switched_off(server, fast):
    if server.ca_file is None:
        pytest.skip("this server has no certificate")
    with pytest.raises(ReadError, match="CERTIFICATE_VERIFY_FAILED") as raised:
        await (await fast(*located(server, client_kwargs={"region_name": REGION}))).get(KEYS[0])
    assert raised.value.cause == Cause.NO_CONNECTION
    store = await fast(*located(server, client_kwargs={"region_name": REGION, "verify": False}))
    assert await store.get(KEYS[0], 0, 5) == b"plain"


async def test_temporary_credentials_are_renewed_as_they_near_their_end(server, fast, tmp_path, monkeypatch):
    issued = await asyncio.to_thread(
        client(server, "sts").assume_role, RoleArn="arn:minio:iam:::role/unused", RoleSessionName="test"
    )
    soon = (datetime.now(UTC) + timedelta(minutes=5)).isoformat()
    good = issued["Credentials"] | {"Version": 1, "Expiration": soon}
    current = tmp_path / "credentials.json"
    command = f"{sys.executable} -S -c \"print(open('{current}').read())\""
    (tmp_path / "config").write_text(f"[profile rotating]\ncredential_process = {command}\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setattr(s3, "CREDENTIAL_CHECK_SECONDS", 0)
    store = await fast(*located(server, key=None, secret=None, profile="rotating"))

    current.write_text(json.dumps(good | {"SecretAccessKey": "withdrawn"}))
    with pytest.raises(PermissionError):
        await store.get(KEYS[0])
    current.write_text(json.dumps(good))
    assert await store.get(KEYS[0], 0, 5) == b"plain"
    current.unlink()
    with pytest.raises(ReadError, match="could not be renewed"):
        await store.get(KEYS[0])


async def test_a_bucket_in_the_host_name_is_addressed_and_signed_as_botocore_does_it(scripted, fast):
    endpoint = (await scripted([None])).url.replace("127.0.0.1", "localhost")
    address = f"{endpoint.replace('//', '//data.')}/"
    options = {"key": "id", "secret": "s", "token": "t", "config_kwargs": {"s3": {"addressing_style": "virtual"}}}
    store = await fast("s3://data", options | {"endpoint_url": endpoint, "client_kwargs": {"region_name": REGION}})
    route, key = store.fs.locate("data/a b")
    await route.renew()
    first, *lines = route.message(key, "").decode().strip().split("\r\n")
    sent = dict(line.split(": ", 1) for line in lines)
    assert f"http://{sent['host']}{first.split()[1]}" == f"{address}a%20b"

    model = AWSRequest("GET", f"{address}a%20b", {name: sent[name] for name in sent if name.startswith("x-amz-")})
    model.context["timestamp"] = sent["x-amz-date"]
    signer = S3SigV4Auth(Credentials("id", "s", "t"), "s3", REGION)
    signature = signer.signature(signer.string_to_sign(model, signer.canonical_request(model)), model)
    assert sent["authorization"].endswith(f"Signature={signature}")
