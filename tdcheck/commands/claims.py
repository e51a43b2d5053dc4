"""`tdcheck claims`"""

from collections.abc import Iterator
from typing import Annotated

from cyclopts import Parameter
from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from checks.claims import Claims, run_claims
from checks.claims.results import ClaimResult
from checks.verdicts import Verdict
from tdcheck.options import Json, Overwrite, Report, Seed
from tdcheck.output import emit, progress
from tdcheck.terminal import cell, headline, table


def command(
    *ids: Annotated[str, Parameter(name="ID", help="Claims from `tdcheck list`; by default all.")],
    evidence: Annotated[bool, Parameter(negative="")] = False,
    seed: Seed = 0,
    json: Json = False,
    report: Report = None,
    overwrite: Overwrite = False,
) -> int:
    """Establish the claims about TD learning by running them.

    Parameters
    ----------
    evidence
        Show every claim's answers, figures and repeat commands. A claim that is named always shows them.
    """
    with progress() as show:
        result = run_claims(ids or None, seed=seed, progress=show)
    view = _in_full(result) if evidence or ids else _one_screen(result)
    return emit(result, view, as_json=json, report=report)


def _one_screen(result: Claims) -> Iterator[RenderableType]:
    width = max(len(claim.id) for claim in result.claims)
    for claim in result.claims:
        yield Text.assemble(cell(claim.verdict), "  ", (claim.id.ljust(width), "bold"), "  ", claim.gist)
    yield headline(result.verdict, result.summary)
    doubtful = [claim.id for claim in result.claims if not claim]
    if doubtful:
        yield f"To see why: tdcheck claims {' '.join(doubtful)} --seed {result.seed}"
    else:
        yield "For the answers and their evidence, name a claim or add --evidence."


def _in_full(result: Claims) -> Iterator[RenderableType]:
    for claim in result.claims:
        yield from _claim(claim)
    if rows := [claim.correspondence for claim in result.claims if claim.correspondence]:
        yield "Dynamic programming against temporal difference, with the largest differences measured:"
        yield table(
            ["entry", "DP", "TD", "averaged", "sampled", "at the fixed point"],
            [(r.entry, r.dp, r.td, *map(_figure, (r.exact, r.sampled, r.fixed_point))) for r in rows],
        )
    yield headline(result.verdict, result.summary)


def _figure(value: float | None) -> str | None:
    return None if value is None else f"{value:.2g}"


def _claim(claim: ClaimResult) -> Iterator[RenderableType]:
    yield Padding(
        Text.assemble(cell(claim.verdict), "  ", (claim.id, "bold"), "  ", claim.statement), expand=False
    )
    lines = Table.grid(padding=(0, 1))
    lines.add_column(justify="right", no_wrap=True)
    lines.add_column(overflow="fold")
    for item in claim.answers:
        lines.add_row("Q", cell(item.question))
        lines.add_row("A", Text(item.answer, style="bold"))
    for evidence in claim.evidence:
        detail = f" {evidence.summary}"
        if evidence.replayed:
            detail += f" SimPy repeats the first {evidence.replayed} steps bit for bit."
        lines.add_row(cell(evidence.verdict), Text.assemble(f"{evidence.statement}.", (detail, "dim")))
    for control in claim.controls:
        outcome = "rejected" if control.verdict is Verdict.FAIL else "MISSED"
        detail = f" {control.summary}"
        lines.add_row(outcome, Text.assemble(f"Planted fault: {control.statement}.", (detail, "dim")))
    yield Padding(lines, (0, 0, 0, 2), expand=False)
    yield f"Repeat with: {claim.replay}"
    for replay in dict.fromkeys(evidence.replay for evidence in claim.evidence if evidence.replay):
        yield f"  {replay}"
    yield ""
