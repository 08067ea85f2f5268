"""Writing everything that follows from a study's raw results."""

from __future__ import annotations

from pathlib import Path

from tfp_core.atomic import replacing
from tfp_training.study import tables
from tfp_training.study.design import Study
from tfp_training.study.figures import FIGURES
from tfp_training.study.summary import Summary

TABLES_FILE = "tables.md"
COUNTS_FILE = "counts.csv"


def write_report(study: Study, summary: Summary, out: Path) -> None:
    drawn = []
    for name, draw in FIGURES.items():
        if (figure := draw(study, summary)) is not None:
            with replacing(out / name) as scratch:
                figure.savefig(scratch, format="png", dpi=100)
            drawn.append(name)
    for name, text in (
        (TABLES_FILE, tables.markdown(study, summary, drawn)),
        (COUNTS_FILE, tables.as_csv(study, summary)),
    ):
        with replacing(out / name) as scratch:
            scratch.write_text(text, encoding="utf-8")
