"""A study as one HTML page, with the files of its tables and figures."""

import base64
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from orchestrator.report.content.blocks import Pictures, TextTable, leaves
from orchestrator.report.figures.canvas import report_style
from orchestrator.report.results.study import Study
from orchestrator.report.sections import (
    concepts,
    errors,
    hyperparameters,
    interventions,
    meaning,
    reproduction,
    rules,
    scores,
    stream,
)
from orchestrator.report.tables.files import as_csv, as_latex

_SECTIONS = {
    "Results": scores.overview,
    "Data": scores.data_read,
    "Differences": scores.differences,
    "Varied keys": hyperparameters.varied_keys,
    "Errors": errors.errors,
    "Rules": rules.rules,
    "Concept scores": scores.concept_scores,
    "Tests of meaning": meaning.meaning,
    "What the concepts mean": concepts.gallery,
    "Interventions": interventions.interventions,
    "Along the stream": stream.along_the_stream,
    "Concept drift": stream.drift,
    "Correlations": concepts.correlations,
    "Costs": scores.costs,
    "Search": hyperparameters.search,
    "Reproduce": reproduction.reproduction,
}


def render(study: Study) -> tuple[bytes, dict[str, bytes]]:
    """The page, and the other files by name. A section with nothing to show is left out."""
    with report_style():
        sections = {title: blocks for title, part in _SECTIONS.items() if (blocks := part(study))}
    files = {}
    for block in leaves([block for blocks in sections.values() for block in blocks]):
        if isinstance(block, TextTable):
            files[f"tables/{block.name}.csv"] = as_csv(block)
            files[f"tables/{block.name}.tex"] = as_latex(block)
        elif isinstance(block, Pictures):
            files.update({f"figures/{picture.name}.pdf": picture.pdf for picture in block.pictures})
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(image=_image_address, kind=lambda value: type(value).__name__)
    page = environment.get_template("report.html").render(study=study, sections=sections)
    return page.encode(errors="replace"), files


def _image_address(data: bytes, form: str) -> str:
    return f"data:image/{form};base64,{base64.b64encode(data).decode()}"
