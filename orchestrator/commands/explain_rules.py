"""`orchestrator explain` for a model of objects and rules."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from datagen.common.errors import UserError
from datagen.files.text import read_text
from datagen.protocol.symbols import SymbolicScene
from orchestrator.commands.explain_heatmaps import write_picture
from orchestrator.model.pictures import Picture
from orchestrator.model.rules import RuleExplanation, RuleModel
from trainables.explanations import UNKNOWN


@dataclass(frozen=True)
class RuleOptions:
    """The flags of these names."""

    name: Sequence[str] = ()
    correct: Sequence[str] = ()
    rule: Sequence[str] = ()
    picture: Path | None = None
    save: str | None = None
    bundle: bool = False
    replace: Sequence[str] = ()


def explain_by_rule(
    model: RuleModel,
    image: Picture,
    output: str | None,
    interventions: Mapping[str, int],
    options: RuleOptions,
) -> Iterator[str]:
    if options.picture and options.picture.exists():
        raise UserError(f"{options.picture} exists. Give --picture a new file, or delete this one.")
    if options.bundle and not options.save:
        raise UserError("--bundle goes with --save. Give that a new folder.")
    _apply_changes(model, options)
    corrections = _corrections(options.correct)
    found = model.explain(image, output=output, interventions=interventions, corrections=corrections)
    yield from _lines(found, is_binary=model.saved.card.kind == "binary")
    if options.picture:
        write_picture(found.draw(image), options.picture, "--picture")
        yield f"\nThe picture is {options.picture}"
    elif not isinstance(image, SymbolicScene):
        yield "\n--picture FILE.png draws the objects."
    if options.save:
        model.save(options.save, bundle=options.bundle, teachable=model.saved.card.teachable)
        yield f"The model, with your names and rules, is in {options.save}"


def _apply_changes(model: RuleModel, options: RuleOptions) -> None:
    for concept, name in _pairs("--name", "CONCEPT=NAME", options.name).items():
        model.name_concept(concept, name)
    for task, rule in _pairs("--rule", "TASK=PROLOG or TASK=FILE.pl", options.rule).items():
        model.add_rule(task, _prolog(rule))
    for task, rule in _pairs("--replace", "TASK=PROLOG or TASK=FILE.pl", options.replace).items():
        model.replace_rule(task, _prolog(rule))


def _prolog(given: str) -> str:
    return read_text(Path(given).expanduser()) if given.lower().endswith(".pl") else given


def _corrections(assignments: Sequence[str]) -> dict[int, str]:
    corrections = _pairs("--correct", "OBJECT=CONCEPT, with the object's number", assignments)
    if not all(number.isdecimal() for number in corrections):
        raise UserError("--correct takes an object's number. Write it as 2=red.")
    return {int(number): concept for number, concept in corrections.items()}


def _lines(found: RuleExplanation, is_binary: bool) -> Iterator[str]:
    yield "Task      yes" if is_binary else "Class   prob."
    yield from (f"{at:>4}  {p:>7.1%}  {name}" for at, (name, p) in enumerate(found.probabilities.items()))
    yield f"\n{found.output}: {'yes' if found.logit > 0 else 'no'}\n{found.english}\n{found.prolog.strip()}\n"
    for rival in found.rivals:
        answer = "yes" if rival["accepts"] else "no"
        yield f"About as good: {rival['english']}\n  Unlike the rule, it says {answer} to {rival['scene']}.\n"
    yield from _object_lines(found)


def _object_lines(found: RuleExplanation) -> Iterator[str]:
    likeness = {state.name: state.likeness.partition(",")[0] for state in found.concepts}

    def described(view: str, name: str) -> str:
        if name == UNKNOWN:
            return f"{UNKNOWN} {view}"
        return f"{name} ({likeness[name]})" if likeness[name] not in ("", f"like {name}") else name

    for each in found.objects:
        concepts = (described(view, name) for view, name in each.concepts.items())
        yield f"{'*' if each.number in found.satisfying else ' '} object {each.number}: {', '.join(concepts)}"
    if found.satisfying:
        yield "* satisfies the rule"
    if any(UNKNOWN in each.concepts.values() for each in found.objects):
        yield "An unknown object is like nothing that the model has seen, so the answers are guesses."


def _pairs(flag: str, form: str, assignments: Sequence[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for assignment in assignments:
        key, _, value = (part.strip() for part in assignment.partition("="))
        if not key or not value or key in pairs:
            raise UserError(f"{flag} {assignment}: write it as {form}, once for each.")
        pairs[key] = value
    return pairs
