"""`orchestrator explain`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from orchestrator.commands.common import Bundle, TrustCode, run_verb


def explain(
    run: Annotated[str, Argument(help="A run folder, or a model folder copied out of one.")],
    image: Annotated[Path, Argument(help="An image file.")],
    arm: Annotated[str | None, Option(metavar="NAME", help="[default: the run's first arm]")] = None,
    seed: Annotated[int, Option(metavar="N", help="Which of the arm's final models.")] = 0,
    output: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The class or task to explain, by name or number. [default: the best class, or the last task]",
        ),
    ] = None,
    intervene: Annotated[
        list[str] | None, Option(metavar="CONCEPT=0|1", help="Set a concept, or ATTRIBUTE=VALUE. Repeatable.")
    ] = None,
    top: Annotated[int, Option(metavar="N", min=1, help="How many concepts to list.")] = 30,
    heatmaps: Annotated[
        Path | None, Option(metavar="FILE", help="Draw where the first concepts look, as a PNG.")
    ] = None,
    picture: Annotated[Path | None, Option(metavar="FILE", help="Rules: draw the objects, as a PNG.")] = None,
    name: Annotated[
        list[str] | None, Option(metavar="CONCEPT=NAME", help="Rules: name a concept. Repeatable.")
    ] = None,
    correct: Annotated[
        list[str] | None, Option(metavar="OBJECT=CONCEPT", help="Rules: correct an object. Repeatable.")
    ] = None,
    rule: Annotated[
        list[str] | None, Option(metavar="TASK=PROLOG", help="Rules: add a task, from text or a .pl file.")
    ] = None,
    save: Annotated[
        str | None, Option(metavar="DIR", help="Rules: keep the model with those names and rules.")
    ] = None,
    bundle: Bundle = False,
    trust_code: TrustCode = False,
    replace: Annotated[
        list[str] | None, Option(metavar="TASK=PROLOG", help="Rules: put yours in place of a learned one.")
    ] = None,
) -> None:
    """Show a model's prediction for an image, its concepts, and each one's share of the logit."""
    from orchestrator.commands.explain_concepts import explain_image
    from orchestrator.commands.explain_rules import RuleOptions

    rules = RuleOptions(name or (), correct or (), rule or (), picture, save, bundle, replace or ())
    explain_image(run, image, arm, seed, output, intervene or (), top, heatmaps, rules, trust_code)


if __name__ == "__main__":
    run_verb(explain)
