"""`orchestrator teach`"""

from typing import Annotated

from typer import Argument, Option

from datagen.common.errors import UserError
from orchestrator.commands.common import Bundle, TrustCode, run_verb


def teach(
    model: Annotated[str, Argument(help="A model folder, or a run folder.")],
    out: Annotated[str, Option(metavar="DIR", help="A new folder, for the new model.")],
    data: Annotated[str | None, Option(metavar="PATH", help="The new classes, tasks or domains.")] = None,
    concepts: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Their concepts. Without --data, the classes to describe."),
    ] = None,
    forget: Annotated[
        str | None, Option(metavar="PATH", help="Drop the classes whose images these are.")
    ] = None,
    all_images: Annotated[
        bool, Option("--all-images", help="Train on every image, and hold none out.")
    ] = False,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="A key of `data`, for reading. Repeatable."),
    ] = None,
    arm: Annotated[str | None, Option(metavar="NAME", help="[default: the run's first arm]")] = None,
    seed: Annotated[int, Option(metavar="N", help="Which of the arm's final models.")] = 0,
    bundle: Bundle = False,
    trust_code: TrustCode = False,
    again: Annotated[
        str | None, Option(metavar="TASK", help="Rules: learn this task or class of --data again.")
    ] = None,
    forbid: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="With --again: a concept or view to do without. Repeatable."),
    ] = None,
) -> None:
    """Add classes or tasks to a saved model, without Ray or its old data. The old model stays as it is."""
    from orchestrator.model.load_model import load_model
    from orchestrator.model.rules import RuleModel

    _check_flags(data, bool(concepts or all_images), forget, again, forbid)
    old = load_model(model, arm, seed, trust_code=trust_code)
    if again and data:
        if not isinstance(old, RuleModel):
            raise UserError("--again needs an arm of `objects-rules`. Give --arm.")
        taught = old.learn_again(
            again, data, forbid=forbid or (), out=out, overrides=settings or (), bundle=bundle
        )
        changed = [rule["english"] for rule in taught.rules if rule not in old.rules]
        print(f"The model is in {out}.", *changed or ["Its rules are the same as before."], sep="\n")
        return
    if forget:
        new = old.forget(forget, out=out, overrides=settings or (), bundle=bundle)
    else:
        new = old.learn(
            data, concepts, out=out, overrides=settings or (), all_images=all_images, bundle=bundle
        )
    print(f"The model in {out} has {len(new.outputs):,} outputs, where the old one has {len(old.outputs):,}.")


def _check_flags(
    data: str | None, for_new_classes: bool, forget: str | None, again: str | None, forbid: list[str] | None
) -> None:
    if forget and (data or for_new_classes):
        raise UserError("--forget goes without --data, --concepts and --all-images. Use two commands.")
    if again and (for_new_classes or not data):
        raise UserError(
            "--again goes with --data, and without --concepts and --all-images. Give the task's data."
        )
    if forbid and not again:
        raise UserError("--forbid is for one task. Name it with --again.")


if __name__ == "__main__":
    run_verb(teach)
