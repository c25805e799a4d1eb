"""The evidence on a terminal."""

from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from kedro_privacy.evidence.cautions import cautions
from kedro_privacy.evidence.record import Evidence
from kedro_privacy.evidence.statement import Statement
from kedro_privacy.report import wording


def say(text: str = "", style: str = "") -> None:
    Console(soft_wrap=True).print(Text(wording.printable(text), style))


def complain(problem: object) -> None:
    Console(stderr=True, soft_wrap=True).print(Text(wording.printable(f"Error: {problem}"), "red"))


def show_checks(evidence: Statement) -> None:
    say(f"\n{evidence.name}: {wording.verdict(evidence)}", _style(bool(evidence.blockers)))
    for check in evidence.predicate.checks:
        say(wording.check_line(check), "red" if check.status.blocks else "")


def show_cautions(evidence: Evidence) -> None:
    for caution in cautions(evidence.predicate):
        say(f"Note: {caution}", "yellow")


def show_findings(evidence: Evidence, folder: Path) -> None:
    measured = evidence.predicate.measured
    show_checks(evidence)
    if rows := wording.figures(measured):
        table = Table(*wording.headings(measured), box=None, padding=(0, 1))
        for row in rows:
            table.add_row(*(Text(wording.printable(cell)) for cell in row))
        say()
        Console(width=max(Console().width, 120)).print(table)
    say()
    show_cautions(evidence)
    say(f"Report: {folder / 'report.html'}")
    for sentence in wording.idle_fields(evidence.predicate, most=30):
        say(sentence)
    if not measured.study.spec and (coarse := wording.coarse_advice(evidence.predicate)):
        say(coarse)
    say(wording.advice(evidence.predicate, most=1_000), "bold")


def _style(blocked: bool) -> str:
    return "bold red" if blocked else "bold green"
