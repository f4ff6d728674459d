"""The command line's exit codes. `arguments` reads it, and `commands` does the work."""

import io
import sys
from collections.abc import Sequence

from dartide.arguments import parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = vars(parser().parse_args(argv))
    if isinstance(sys.stdout, io.TextIOWrapper):  # A pipe on Windows cannot spell every name.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        return _run(arguments.pop("command"), arguments)
    except KeyboardInterrupt:
        return 130


def _run(command: str, arguments: dict[str, object]) -> int:
    from dartide import commands
    from dartide_core.spec import DartideError

    try:
        getattr(commands, command.replace("-", "_"))(**arguments)
        return 0
    except DartideError as error:
        message = str(error)
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        return 141
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    print(f"dartide: {message}", file=sys.stderr)
    return 1
