"""The `tdcheck` command: dispatch, and the exit status for each way of ending."""

import io
import os
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, MissingArgumentError, UnknownOptionError

from mdps.errors import InputError
from tdcheck.hosting import needs_host, run_hosted

COULD_NOT_RUN = 2
INTERRUPTED = 130  # 128 + SIGINT, as shells report it

COMMANDS = {
    "claims": "Establish the claims about TD learning by running them.",
    "solve": "Solve an MDP exactly, with a proven error bound.",
    "converge": "Check that a learner reaches the fixed point that its settings imply.",
    "verify": "Run your own learner, watch its updates, and name any bug.",
    "timing": "Compare update orders, costs and delays on shared random draws.",
    "learn": "Learn from recorded transitions.",
    "sweep": "Run a grid of experiments, on local cores or on Dask.",
    "baseline": "Save how fast a learner learns, and check later that it is no slower.",
    "list": "Show the built-in MDPs, learners, orders, claims and faults.",
}


def _version() -> str:
    from importlib.metadata import version

    return version("tdcheck")


def _app() -> App:
    app = App(
        name="tdcheck",
        help="Verify temporal-difference learning against exact answers.",
        help_epilogue="Exit status: 0 pass, 1 fail, 2 bad input or could not run, 3 inconclusive.",
        help_format="plaintext",
        version=_version,
    )
    for rank, (name, summary) in enumerate(COMMANDS.items()):
        app.command(f"tdcheck.commands.{name}:command", name=name, help=summary, sort_key=rank)
    return app


def _refuse(message: object) -> int:
    from tdcheck.terminal import printable

    print(f"error: {printable(str(message))}", file=sys.stderr)
    return COULD_NOT_RUN


def _explained(error: CycloptsError, arguments: Sequence[str]) -> object:
    """Our own words for the two commonest slips, where the parser's would mislead."""
    options = {word.partition("=")[0] for word in arguments}
    lacks_gamma = (
        isinstance(error, MissingArgumentError) and error.argument and error.argument.name == "--gamma"
    )
    if lacks_gamma and not error.unused_tokens:  # With a mistyped option, the parser suggests the right one.
        return "--gamma is required: give the discount, as in --gamma 0.99"
    if (
        isinstance(error, UnknownOptionError)
        and "--episodes" in options
        and arguments[0] in ("converge", "timing")
    ):
        return f"{arguments[0]} counts steps: use --steps. `tdcheck sweep` counts episodes"
    return error


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # Windows pipes, for one, cannot encode γ.
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if arguments[:1] == ["verify"] and "--" in arguments:  # What follows is for the user's own script.
        split = arguments.index("--")
        arguments[split:] = [f"--argument={word}" for word in arguments[split + 1 :]]
    try:
        if needs_host(arguments):
            return run_hosted(arguments)
        status = _app()(arguments, result_action="return_value", exit_on_error=False, print_error=False)
    except CycloptsError as error:
        return _refuse(_explained(error, arguments))
    except InputError as error:
        return _refuse(error)
    except MemoryError:
        return _refuse("out of memory; try a smaller problem or fewer seeds")
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        # The reader has gone, as with `| head`; without this, the flush at exit complains.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return COULD_NOT_RUN
    except Exception as error:
        # Python's own status for a crash is 1, which would read as the verdict `fail`.
        if os.environ.get("TDCHECK_DEBUG"):
            raise
        return _refuse(f"could not run: {type(error).__name__}: {error} (TDCHECK_DEBUG=1 shows where)")
    return status or 0
