"""An explanation as lines for a terminal."""

from collections.abc import Iterator

from orchestrator.explaining.model import ConceptState, Explanation

_RUNNERS_UP = 3


def shown_concepts(explanation: Explanation, count: int) -> list[ConceptState]:
    """Those that were set, then the most probable, up to `count`."""
    return sorted(explanation.concepts, key=lambda state: (not state.intervened, -state.probability))[:count]


def describe(explanation: Explanation, before: Explanation | None, binary: bool, count: int) -> Iterator[str]:
    """`before` is the explanation without interventions, where there are some."""
    if binary:
        yield "Task" + " " * 4 + ("before   after" if before else "   yes")
        for number, (name, probability) in enumerate(explanation.probabilities.items()):
            earlier = f"{before.probabilities[name]:>8.1%}" if before else ""
            yield f"{number:>4}  {earlier}{probability:>8.1%}  {name}"
    else:
        for label, result in (("Before", before), ("After" if before else "Prediction", explanation)):
            if result:
                yield f"{label + ':':<12}{_best(result.probabilities)}"
            if result and result.probe_probabilities:
                yield f"{'  by probe:':<12}{_best(result.probe_probabilities)}"
    if not explanation.concepts:
        yield "\nThis method has no concepts."
        return
    on = sum(state.on for state in explanation.concepts)
    total = len(explanation.concepts)
    yield f"\n{explanation.output}: logit {explanation.logit:+.2f}; {on} of {total} concepts are on"
    yield "state  probability   share  concept"
    shown = shown_concepts(explanation, count)
    for state in shown:
        share = "" if state.share is None else f"{state.share:+.3f}"
        word = ("on" if state.on else "off") + "*" * state.intervened
        likeness = f" ({state.likeness})" if state.likeness else ""
        yield f"{word:<5}{state.probability:>13.1%}{share:>8}  {state.name}{likeness}"
    if explanation.bias is not None:
        others = explanation.logit - explanation.bias - sum(state.share or 0 for state in shown)
        if hidden := len(explanation.concepts) - len(shown):
            yield f"{others:>+26.3f}  the other {hidden} (--top shows more)"
        yield f"{explanation.bias:>+26.3f}  bias"
    if before:
        yield "* set by --intervene"


def _best(probabilities: dict[str, float]) -> str:
    ranked = sorted(probabilities.items(), key=lambda item: -item[1])[:_RUNNERS_UP]
    return ", ".join(f"{name} {probability:.1%}" for name, probability in ranked)
