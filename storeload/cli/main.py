"""The entry point. Each command lives in its own module, and imports heavy libraries only when it runs."""

import sys

import typer

from storeload.cli import comment, compare, convert, inspect, run, serve, sweep
from storeload.errors import ExitCode, InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback()
def _storeload() -> None:
    """Load-test remote dataset stores with Locust."""


app.command(context_settings=run.PASS_ON)(run.run)
app.command()(inspect.inspect)
app.command()(serve.serve)
app.command()(convert.convert)
app.command()(sweep.sweep)
app.command()(compare.compare)
app.command()(compare.summary)
app.command()(comment.comment)


def main() -> None:
    try:
        app(prog_name="storeload")
    except InputError as error:
        print(f"storeload: {error}", file=sys.stderr)
        sys.exit(ExitCode.BAD_INPUT)
