"""What the models of `format3.tar.xz` answer. It uses the public surface alone, so any release can run it."""

from dataclasses import asdict
from functools import partial

from orchestrator import load_model

PHOTO = "probes/frog/0.png"
PHOTO_ARMS = ("ridge", "labo", "cbm", "concil", "fecam", "grounded", "processor", "joint")


def of_photos(model):
    interventions = {"red": 1} if model.concepts else None
    return {
        "outputs": model.outputs,
        "logits": model.logits("probes").tolist(),
        "predict": model.predict("probes").tolist(),
        "concepts": model.concept_probabilities("probes").tolist(),
        "explain": asdict(model.explain(PHOTO, interventions=interventions)),
    }


def of_scenes(model):
    return {
        "outputs": model.outputs,
        "concepts": model.concepts,
        "rules": model.rules,
        "predict": model.predict("scene-probes").tolist(),
        "objects": [asdict(each) for each in model.objects("scene-probes/0.png")],
        "explain": asdict(model.explain("scene-probes/0.png", output=0)),
    }


def stored(arm):
    return of_photos(load_model("runs/wide", arm))


def logits_of(model):
    return {"outputs": model.outputs, "logits": model.logits("probes").tolist()}


def learned(arm):
    return logits_of(load_model("runs/wide", arm).learn("new", "concepts.json"))


def refusals():
    return load_model("runs/wide", "ridge").refuses("probes", 0.2).tolist()


QUESTIONS = {
    **{arm: partial(stored, arm) for arm in PHOTO_ARMS},
    **{f"{arm} learns": partial(learned, arm) for arm in ("ridge", "labo", "cbm", "concil", "fecam")},
    "refusals": refusals,
    "second fold": lambda: of_photos(load_model("runs/folds", "ridge", 1)),
    "taught": lambda: of_photos(load_model("taught")),
    "taught forgets": lambda: logits_of(load_model("taught").forget("new/sea")),
    "words": lambda: of_scenes(load_model("runs/words")),
}
