"""`orchestrator save`"""

from typing import Annotated

from typer import Argument, Option

from orchestrator.commands.common import Bundle, TrustCode, run_verb


def save(
    model: Annotated[str, Argument(help="A model folder, or a run folder.")],
    out: Annotated[str, Option(metavar="DIR", help="A new folder, for the copy.")],
    arm: Annotated[str | None, Option(metavar="NAME", help="[default: the run's first arm]")] = None,
    seed: Annotated[int, Option(metavar="N", help="Which of the arm's final models.")] = 0,
    bundle: Bundle = False,
    trust_code: TrustCode = False,
    teachable: Annotated[
        bool,
        Option("--teachable", help="Add the exemplars, sums and validation features that `teach` needs."),
    ] = False,
) -> None:
    """Copy what a model needs for predicting into a folder of its own, to hand it on."""
    from orchestrator.model.load_model import load_model

    load_model(model, arm, seed, trust_code=trust_code).save(out, bundle=bundle, teachable=teachable)
    if teachable:
        print(
            f"The model is in {out}. It holds features of its images, or with `backbone: pixels` the images."
        )
    else:
        print(
            f"The model is in {out}. It can predict, explain and be scored; --teachable also lets it learn."
        )


if __name__ == "__main__":
    run_verb(save)
