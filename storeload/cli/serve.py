"""`storeload serve`: the sandbox alone, over a folder."""

import json
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from storeload.errors import InputError, suggestion
from storeload.sandbox.addresses import endpoint, locate
from storeload.scenario.problems import Location, flag_name, problems_in, refuse_if_any
from storeload.scenario.sandbox import PROFILES, Network
from storeload.scenario.urls import expanded


def _flag(location: Location) -> str:
    return {"after": "--faults-after", "faults": "faults"}.get(str(location[-1]), flag_name(location[-1:]))


def _network(profile: str, settings: dict[str, Any], faults: dict[str, Any]) -> Network:
    if profile not in PROFILES:
        raise InputError(f"--network: must be one of {', '.join(PROFILES)}.{suggestion(profile, PROFILES)}")
    given = {key: value for key, value in settings.items() if value is not None}
    try:
        return Network.model_validate(PROFILES[profile].model_dump() | given | {"faults": faults})
    except ValidationError as error:
        refuse_if_any(list(problems_in(error, Network, _flag)))
        raise


def _announce(folder: Path, port: int) -> None:
    from storeload.sandbox.folder import Folder

    buckets = Folder(folder).buckets()
    print(f"Serving {folder} read-only at {endpoint(port)}. Ctrl-C stops it.")
    print(f"Buckets: {', '.join(buckets) or 'none yet. Each subfolder is one, and files at the top are not served.'}")
    print("Pass one of these to locust or storeload run:")
    for scheme in ("s3", "gs", "http"):
        url, options = locate(port, f"{buckets[0] if len(buckets) == 1 else 'BUCKET'}/DATASET", scheme)
        pairs = (f"{key}={value if isinstance(value, str) else json.dumps(value)}" for key, value in options.items())
        print(
            " ", shlex.join(["-H", url, *(word for pair in pairs for word in ("--storage-option", pair))]), flush=True
        )


def _share(does: str) -> Any:
    return typer.Option(metavar="SHARE", help=f"The share of data reads that {does}.")


def serve(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Its subfolders are the buckets.")],
    port: Annotated[int, typer.Option(min=0, max=65535, help="On 127.0.0.1. 0 takes a free one.")] = 0,
    log: Annotated[Path | None, typer.Option(help="Append a JSON line for each request.")] = None,
    network: Annotated[str, typer.Option(help=f"A profile to start from: {', '.join(PROFILES)}.")] = "loopback",
    delay: Annotated[str | None, typer.Option(metavar="TIME", help="Before each first byte, such as 20ms.")] = None,
    jitter: Annotated[str | None, typer.Option(metavar="TIME", help="The mean of a random further wait.")] = None,
    bandwidth: Annotated[str | None, typer.Option(metavar="SIZE", help="A second, per connection: 80MB.")] = None,
    total_bandwidth: Annotated[str | None, typer.Option(metavar="SIZE", help="A second, over all of them.")] = None,
    request_rate: Annotated[float | None, typer.Option(help="Requests a second; more wait their turn.")] = None,
    throttle: Annotated[float, _share("get 503, or 429 on GCS")] = 0,
    deny: Annotated[float, _share("get 403")] = 0,
    absent: Annotated[float, _share("get 404")] = 0,
    reset: Annotated[float, _share("have their connection reset")] = 0,
    short_body: Annotated[float, _share("end halfway")] = 0,
    stall: Annotated[float, _share("are never answered")] = 0,
    flip: Annotated[float, _share("have one byte inverted")] = 0,
    faults_after: Annotated[
        str, typer.Option(metavar="TIME", help="No faults this soon after the first request.")
    ] = "0",
    seed: Annotated[int, typer.Option(help="For faults and jitter.")] = 0,
) -> None:
    """Serve a folder as S3, GCS and HTTP, behind a simulated network."""
    from storeload.sandbox import server

    simulated = _network(
        network,
        {
            "delay": delay,
            "jitter": jitter,
            "bandwidth": bandwidth,
            "total_bandwidth": total_bandwidth,
            "request_rate": request_rate,
        },
        {"throttle": throttle, "deny": deny, "absent": absent, "reset": reset, "short_body": short_body}
        | {"stall": stall, "flip": flip, "after": faults_after, "seed": seed},
    )
    folder = expanded(folder).absolute()
    with suppress(KeyboardInterrupt):
        server.serve(folder, simulated, port, log and expanded(log), lambda port: _announce(folder, port))
