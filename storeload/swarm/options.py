"""The options that storeload adds to Locust's."""

from argparse import ArgumentParser, Namespace
from dataclasses import dataclass
from typing import Any, get_args

from storeload.scenario.flags import parse_encodings, parse_storage_options
from storeload.scenario.model import Order
from storeload.swarm.config_file import RepeatingConfigParser


@dataclass(frozen=True)
class _Option:
    flag: str
    metavar: str | None
    help: str
    action: str = "store"

    @property
    def dest(self) -> str:
        return self.flag.replace("-", "_")


_OPTIONS = (
    _Option("scenario", "FILE", "A TOML file of settings and [[target]] tables. Flags win over it."),
    _Option("target", "NAME", "Run only this target of the scenario. Repeatable.", "append"),
    _Option("storage-option", "KEY=VALUE", "Passed to fsspec; JSON values are parsed. Repeatable.", "append"),
    _Option("arrays", "A,B", "Arrays, tensors or columns to read. Default: those as long as the largest."),
    _Option("ref", "REF", "A Hub branch or commit."),
    _Option("encoding", "COLUMN=KIND", "An Arrow binary column holds npy, nd4j, image or raw:DTYPE:28x28.", "append"),
    _Option("batch-size", "N", "in samples"),
    _Option("order", "ORDER", "within each epoch"),
    _Option("epochs", "N", "Stop when every sample has been read N times."),
    _Option("seed", "N", "The same seed gives the same batches. Default: 0."),
    _Option("client", "CLIENT", "library, direct or module:callable. Default: direct for Hub, else library."),
    _Option("transport", "NAME", "standard (s3fs, gcsfs, ...) or fast. Default: standard."),
    _Option("readers", "N", "Reader processes for each Locust process. Default: from the cores."),
    _Option("read-timeout", "S", "A batch fails after this long. Default: 60."),
    _Option("max-batch-bytes", "SIZE", "Refuse batches that decode to more. Default: 2GiB."),
    _Option("verify", "FILE", "Check every sample against the output of `storeload inspect --json --checksums`."),
    _Option("missing-chunks", "WHAT", "count (and warn) or fail. Default: count."),
    _Option("cache", "KIND", "none, memory, file, multiprocess or readonly. Default: none."),
    _Option("cache-limit", "SIZE", "The cache takes no more samples once it holds this much."),
    _Option("cache-preserve", "FILE", "Keep the filled cache in this file."),
    _Option("cache-preload", "FILE", "Start from a cache that was preserved."),
    _Option("library-cache", "SIZE", "Switch on deeplake's own chunk cache, at this size."),
    _Option("network", "PROFILE", "For samples: loopback, same-region or cross-region. Default: same-region."),
    _Option("rate", "N", "Batches a second in total, whether or not the store keeps up."),
    _Option("step-time", "S", "Each user is a trainer that computes this long on each batch."),
    _Option("prefetch", "N", "Batches that a trainer's loader fetches ahead. Default: 2."),
    _Option("warmup", "S", "Read this long first, outside the figures."),
    _Option("max-bytes", "SIZE", "End the run once this much has been fetched."),
    _Option("max-requests", "N", "End the run once this many requests have been sent."),
    _Option("capacity", None, "Raise the users in steps to find the limit.", "store_true"),
    _Option("capacity-step", "S", "How long each step of --capacity is measured. Default: 10."),
    _Option("max-users", "N", "Where --capacity stops. Default: 256."),
    _Option("threshold", "EXPR", "Such as 'p95<250ms' or 'samples_per_s>20000'. A miss exits 3. Repeatable.", "append"),
    _Option("results", "DIR", "Gets result.json, summary.md and report.html. Default: results/<UTC time>."),
)
_COMMAND_LINE_HELP = {
    "batch_size": "Samples in a batch. Default: 256.",
    "order": "sequential, shuffled-batches or shuffled-samples. Default: shuffled-batches.",
}
ON_THE_PAGE = tuple(_COMMAND_LINE_HELP)
"""The only options of ours that the web UI may set."""
page_defaults: dict[str, str] = {}
"""What the web UI's form shows. Locust builds a new parser for each view, and takes the form from that."""


def add_options(parser: ArgumentParser) -> None:
    parser.set_defaults(web_host="127.0.0.1")
    repeatable = [option.flag for option in _OPTIONS if option.action == "append"]
    parser._config_file_parser = RepeatingConfigParser(repeatable)  # type: ignore[attr-defined]
    for option in _OPTIONS:
        # No types: the scenario model checks flags and files alike, and reports every problem at once.
        extra: dict[str, Any] = {"metavar": option.metavar} if option.metavar else {}
        if option.dest == "order" and page_defaults:
            extra["choices"] = get_args(Order)
        parser.add_argument(
            f"--{option.flag}",
            action=option.action,
            default=page_defaults.get(option.dest),
            env_var=f"LOCUST_{option.dest.upper()}",
            help=option.help if page_defaults else _COMMAND_LINE_HELP.get(option.dest, option.help),
            include_in_web_ui=option.dest in ON_THE_PAGE,
            **extra,
        )


def given_settings(options: Namespace) -> dict[str, Any]:
    """The options that were set, by scenario key."""
    given = {option.dest: value for option in _OPTIONS if (value := getattr(options, option.dest)) not in (None, "")}
    given |= {
        "storage_options": parse_storage_options(given.pop("storage_option", ())),
        "encodings": parse_encodings(given.pop("encoding", ())),
        "thresholds": given.pop("threshold", []),
        "users": options.num_users,
        "run_time": options.run_time or None,
    }
    return {key: value for key, value in given.items() if value is not None and key not in ("scenario", "target")}
