"""`orchestrator evaluate`"""

from typing import Annotated

from typer import Argument, Option

from orchestrator.commands.common import TrustCode, run_verb


def evaluate(
    model: Annotated[str, Argument(help="A model folder, or a run folder.")],
    data: Annotated[str, Argument(help="Labelled images, in any layout that a sweep reads.")],
    split: Annotated[
        str,
        Option(
            "--split", metavar="SPLIT", help="all; or train, val or test, divided as the model's data was."
        ),
    ] = "all",
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="A key of `data`, for reading. Repeatable."),
    ] = None,
    arm: Annotated[str | None, Option(metavar="NAME", help="[default: the run's first arm]")] = None,
    seed: Annotated[int, Option(metavar="N", help="Which of the arm's final models.")] = 0,
    trust_code: TrustCode = False,
) -> None:
    """Score a saved model on labelled images, class by class. Those that it learned from are scored apart."""
    from orchestrator.commands.evaluate_scores import evaluation_in_words
    from orchestrator.model.evaluating import evaluation_of
    from orchestrator.model.load_model import load_model

    loaded = load_model(model, arm, seed, trust_code=trust_code)
    print(evaluation_in_words(evaluation_of(loaded, data, split, settings or ()), loaded.saved.card.kind))


if __name__ == "__main__":
    run_verb(evaluate)
