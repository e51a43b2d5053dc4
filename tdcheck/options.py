"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, TypeAlias

from cyclopts import ArgumentCollection, Group, Parameter

from tdcheck.destinations import require_page_path, require_replaceable


def _protect_files(arguments: ArgumentCollection) -> None:
    given = {argument.field_info.name: argument.value for argument in arguments if argument.tokens}
    overwrite = given.pop("overwrite", False)
    for name, path in given.items():
        if name == "report":
            require_page_path(path)
        require_replaceable(path, overwrite)


# Every option that names a file to write is in this group, which is checked before the command starts.
WRITTEN = Group("Files to write", validator=_protect_files)

Source: TypeAlias = Annotated[
    str,
    Parameter(help="A built-in name, gym:ID, a .csv, .tsv, .txt or .npz file, or FILE.py:NAME."),
]
Gamma: TypeAlias = Annotated[float, Parameter(help="The discount, from 0 to 1.")]
Seed: TypeAlias = Annotated[int, Parameter(help="Fixes every random draw.")]
Json: TypeAlias = Annotated[bool, Parameter(help="Print one JSON document.", negative="")]
Destination: TypeAlias = Annotated[Path | None, Parameter(group=WRITTEN)]
Report: TypeAlias = Annotated[
    Path | None, Parameter(help="Also write a self-contained HTML page.", group=WRITTEN)
]
Overwrite: TypeAlias = Annotated[
    bool,
    Parameter(
        help="Replace files that exist. Without it, only tdcheck's own pages and traces are replaced.",
        negative="",
        group=WRITTEN,
    ),
]
