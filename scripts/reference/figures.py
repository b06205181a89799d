"""The pages that quote whole data sets. Each figure in them is read from `benchmarks/results/`."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from benchmarks.keep import FOLDER, kept
from orchestrator.run_folder.results_json import Results

_TEMPLATES = Path(__file__).parent / "templates"
_HEADLINE = re.compile(r"(<!-- headline: .*? -->\n).*?(<!-- end of headline -->)", re.S)


def _number(value: float, digits: int = 3) -> str:
    return f"{value:z.{digits}f}".replace("-", "−")


@dataclass(frozen=True)
class Figures:
    """One kept run, in the words that a page needs."""

    results: Results

    def mean(self, arm: str, metric: str, digits: int = 3) -> str:
        """Empty where the arm lacks the metric."""
        mean = self.results.arms[arm].mean(metric)
        return "" if mean is None else _number(mean, digits)

    def spread(self, arm: str, metric: str) -> str:
        """The mean, with the standard deviation over seeds if there are several."""
        std = self.results.arms[arm].summary[metric].std
        return self.mean(arm, metric) + ("" if std is None else f" ± {_number(std)}")

    def published(self, arm: str, metric: str) -> str:
        figure = self.results.arms[arm].published(metric)
        assert figure is not None, f"{arm} has no published {metric}"
        return _number(figure)

    def gap(self, arm: str, metric: str) -> str:
        """Ours, minus the published figure."""
        ours, theirs = self.results.arms[arm].mean(metric), self.results.arms[arm].published(metric)
        assert ours is not None and theirs is not None
        return f"{ours - theirs:+.3f}".replace("-", "−")

    def lead(self, arm: str, other: str, metric: str) -> str:
        """One arm minus another, with the 95% interval."""
        pair = next(each for each in self.results.comparisons if {each.arm, each.versus} == {arm, other})
        found, sign = pair.metrics[metric], 1 if pair.arm == arm else -1
        low, high = sorted(sign * end for end in found.interval or found.sample_interval or ())
        return f"{_number(sign * found.difference)} (95% interval {_number(low)} to {_number(high)})"

    def minutes(self, *stages: str) -> int:
        return round(sum(self.results.timings[stage] for stage in stages) / 60)


def rendered(template: str) -> str:
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(template).render(
        run=lambda name: Figures(kept(name)),
        measured=lambda name: json.loads((FOLDER / f"{name}.json").read_bytes()),
    )


def with_headline(readme: str) -> str:
    assert _HEADLINE.search(readme), "the README has lost the comments around its headline"
    return _HEADLINE.sub(lambda match: match[1] + rendered("headline.md") + match[2], readme)
