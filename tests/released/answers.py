"""What the models of `format2.tar.xz` answer. It uses the public surface alone, so any release can run it."""

from dataclasses import asdict
from pathlib import Path

from orchestrator import load_model

PHOTO, SCENE = "probes/frog/0.png", "scenes/00.png"

# A goal for each predicate of `library.pl`. Users' rules call them, so their meaning is a format.
GOALS = {
    "object/2": "object(S, A), object(S, B), A \\== B",
    "has/2": "object(S, A), has(A, red)",
    "is_a/2": "object(S, A), is_a(A, [shape_0, not(red)])",
    "some/2": "some(S, [red, shape_1])",
    "every/2": "every(S, [size_0])",
    "at_least/3": "at_least(S, 2, [shape_0])",
    "count/3": "count(S, 2, 3)",
    "odd_count/1": "odd_count(S)",
    "at/3": "at(S, -1, [shape_1])",
    "line/2": "line(S, [A|_]), has(A, size_1)",
    "extent/3": "extent(S, W, H), W > H",
    "spread/3": "spread(S, 2, W), W > 300",
    "layout/2": "(layout(S, vertical) ; layout(S, falling))",
    "slope/2": "slope(S, _)",
    "mirrored/2": "mirrored(S, [shape])",
    "mirrored_in_any/2": "mirrored_in_any(S, [colour, shape])",
    "opposite/3": "opposite(S, A, B), has(A, shape_0), has(B, shape_1)",
    "pair/4": "pair(S, [same(colour)], A, _), has(A, size_0)",
    "some_pair/2": "some_pair(S, [beside, first(shape_0), second(shape_1)])",
    "each_paired/2": "each_paired(S, [same(size)])",
    "two_pairs/3": "two_pairs(S, [same(shape)], [not(same(colour))])",
    "alike/2": "alike(S, colour)",
    "varied/2": "varied(S, shape)",
    "related/3": "object(S, A), object(S, B), related(A, B, above), related(A, B, near(300))",
    "concept/3": "object(S, A), concept(A, shape, shape_2)",
    "offset/4": "object(S, A), object(S, B), offset(A, B, X, Y), X > 100, Y > 100",
    "group/2": "group(S, G), count(G, 1, 1)",
    "groups_share/2": "groups_share(S, shape)",
}


def explained(model, image, **options):
    return asdict(model.explain(image, **options))


def of_photos(model):
    found = {"outputs": model.outputs, "predict": model.predict("probes").tolist()}
    interventions = {"red": 1} if model.concepts else None
    return {**found, "explain": explained(model, PHOTO, interventions=interventions)}


def of_scenes(model):
    return {
        "outputs": model.outputs,
        "concepts": model.concepts,
        "rules": model.rules,
        "predict": model.predict("scenes").tolist(),
        "explain": [explained(model, SCENE, output=at) for at in (0, len(model.outputs) - 1)],
    }


def photos(arm):
    model = load_model("runs/photos", arm)
    return {"as stored": of_photos(model), "learn": of_photos(model.learn("new", "concepts.json"))}


def forgotten():
    return of_photos(load_model("runs/photos", "grounded").forget("photos/frog"))


def taught():
    model = load_model("taught")
    return {"as stored": of_photos(model), "forget": of_photos(model.forget("new/sea"))}


def named():
    model = load_model("named")
    more = model.learn("curriculum.yml", overrides={"data.tasks": 3})
    return {"as stored": of_scenes(model), "learn": of_scenes(more)}


def terms():
    """Naming a concept writes the rules out again, from `terms.json`."""
    model = load_model("terms")
    stored = of_scenes(model)
    model.name_concept("shape_2", "third")
    return {"as stored": stored, "written again": of_scenes(model)}


def predicates():
    """Adding a rule puts the running release's `library.pl` in place of the model's."""
    model = load_model("terms")
    for name, goal in GOALS.items():
        model.add_rule(name, f"valid(S) :- {goal}.")
    verdicts = model.predict(sorted(Path("scenes").iterdir()))[:, -len(GOALS) :] > 0.5
    return {name: "".join(map(str, own.astype(int))) for name, own in zip(GOALS, verdicts.T, strict=True)}


QUESTIONS = {
    "grounded": lambda: photos("grounded"),
    "mc2": lambda: photos("mc2"),
    "tuned": lambda: photos("tuned"),
    "forgotten": forgotten,
    "taught": taught,
    "named": named,
    "terms": terms,
    "predicates": predicates,
}
