import sys

import pytest

from datagen.common.errors import UserError
from orchestrator.experiment.arms import load_experiment
from orchestrator.experiment.dotted import flatten, nest
from orchestrator.experiment.files import read_overrides
from orchestrator.experiment.space import Choices, Interval

BASE = """\
backbone: timm/resnet18
epochs: 7
arms:
  first:
    method: cem
    epochs: 8
    space: {lr: [0.1, 0.01], triplet.margin: [1, 4]}
  second:
    method: cem
  linear:
    method: ridge
smoke:
  epochs: 1
  alpha: 3
"""
ONE_ARM = "backbone: timm/resnet18\narms:\n  first:\n    method: cem\n"
RESNET = {"continual": 12, "continual-plain": 3, "joint": 4, "joint-plain": 1}


def arms_of(name, *sets, **options):
    experiment = load_experiment(str(name), overrides=read_overrides(sets), **options)
    return {arm.name: arm for arm in experiment.arms}


def values(arms, key):
    return [arm.defaults.get(key) for arm in arms.values()]


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "base.yaml").write_text(BASE)

    def load(text, *sets, **options):
        (tmp_path / "mine.yaml").write_text(text)
        return arms_of(tmp_path / "mine.yaml", *sets, **options)

    return load


@pytest.mark.parametrize(("curriculum", "tasks"), [("kandy1", 9), ("kandy2", 18)])
@pytest.mark.parametrize(("suffix", "models"), [("", ["resnet50"]), ("-paper", ["resnet50", "vit", "cnn"])])
def test_the_built_in_experiments_are_the_papers_grids(curriculum, tasks, suffix, models):
    arms = arms_of(curriculum + suffix)
    assert {(arm.spec.data.curriculum, arm.spec.search.tasks, arm.spec.seeds) for arm in arms.values()} == {
        (curriculum, tasks, 5)
    }
    assert arms.pop("resnet50-ridge").spec.backbone.name == "timm/resnet50.a1_in1k"
    ours = arms.pop("multiscale-continual")
    assert [ours.defaults[key] for key in ("concepts", "buffer.size", "shaping.supervised")] == [30, 200, 0]
    assert ours.spec.backbone.taps == (1, 2, 3)
    on_objects = {name: arms.pop(name).spec.backbone.name for name in list(arms) if arms[name].spec.objects}
    assert on_objects == ({} if suffix else {"objects-rules": "pixels", "objects-cem": "pixels"})
    expected = {f"{model}-{name}": size for model in models for name, size in RESNET.items()}
    assert {name: arm.space.size for name, arm in arms.items()} == expected
    for name, arm in arms.items():
        assert (arm.sampler, arm.spec.search.trials, arm.spec.search.prune) == ("grid", None, False)
        assert arm.spec.setting == name.split("-")[1]
        assert arm.defaults["encoder"] == ("cnn" if name.startswith("cnn") else "frozen")
        start = {**arm.defaults, **next(arm.space.points(arm.defaults))}
        weights = [start[key] for key in ("replay.weight", "triplet.weight", "triplet.margin")]
        assert weights == [1, 0 if name.endswith("plain") else 1, 1]
    small = {"resnet50": "timm/resnet18.a1_in1k", "vit": "google/vit-base-patch16-224", "cnn": "pixels"}
    small["objects"] = "pixels"
    for name, arm in arms_of(curriculum + suffix, smoke=True).items():
        assert arm.spec.backbone.name == small[name.replace("multiscale", "resnet50").split("-")[0]]


def test_an_arm_wins_over_the_top_and_a_key_goes_to_the_arms_that_have_it(load):
    assert values(load(BASE), "epochs") == [8, 7, None]


def test_an_extending_file_wins_and_its_new_arms_inherit_the_top(load):
    arms = load("extend: base.yaml\nconcepts: 4\narms:\n  second: {epochs: 2}\n  new: {method: cem}")
    assert list(arms) == ["first", "second", "linear", "new"]
    assert (values(arms, "epochs"), values(arms, "concepts")) == ([8, 2, None, 7], [4, 4, None, 4])
    assert arms["new"].spec.backbone.name == "timm/resnet18"
    assert values(load("extend: base.yaml\nepochs: 3"), "epochs") == [3, 3, None]


def test_only_keeps_some_arms_and_smoke_forgives_those_that_are_gone(load):
    arms = load("extend: base.yaml\nonly: [second]", smoke=True)
    assert (list(arms), values(arms, "epochs")) == (["second"], [1])
    assert list(load(BASE, only=["linear"])) == ["linear"]


def test_smoke_wins_over_files_and_set_over_smoke(load):
    text = "extend: base.yaml\nepochs: 3\nsmoke: {arms: {second: {epochs: 2}}}"
    assert values(load(text, smoke=True), "epochs") == [1, 2, None]
    assert values(load(text, "epochs=5", smoke=True), "epochs") == [5, 5, None]


def test_set_reaches_all_arms_or_one_and_the_last_wins(load):
    arms = load(BASE, "buffer.size=9", "arms.second.buffer.size=4", "seeds=3", "seeds=2")
    assert values(arms, "buffer.size") == [9, 4, None]
    assert [arm.spec.seeds for arm in arms.values()] == [2, 2, 2]


def test_set_pins_a_searched_value(load):
    arm = load(BASE, "lr=3e-4")["first"]
    assert (arm.defaults["lr"], arm.space.axes) == (0.0003, {"triplet.margin": Choices((1, 4))})


def test_ranges_and_choices_take_the_type_of_their_key(load):
    sets = "space.lr={low: 1e-4, high: 1, log: true}", "space.epochs={low: 1, high: 4}"
    arm = load(ONE_ARM, *sets, "space.triplet.margin=[1, 1.0, 2]")["first"]
    assert arm.sampler == "tpe"
    assert arm.space.axes == {
        "lr": Interval(1e-4, 1, True, False),
        "epochs": Interval(1, 4, False, True),
        "triplet.margin": Choices((1, 2)),
    }


def test_another_method_drops_the_keys_that_it_lacks(load):
    arm = load(BASE, "arms.first.alpha=2", "arms.first.method=ridge")["first"]
    assert (arm.defaults["alpha"], arm.space.axes) == (2, {})


def test_a_path_is_relative_to_the_file_that_names_it(load, tmp_path):
    (tmp_path / "tasks.yml").touch()
    assert load(ONE_ARM + "data: {curriculum: tasks.yml}")["first"].spec.data.curriculum == str(
        tmp_path / "tasks.yml"
    )


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("    epoch: 3", ["`epoch`", "'epochs'"]),
        ("    triplet: {margn: 3}", ["`triplet.margn`", "'triplet.margin'"]),
        ("    fixed: {concept: 3}", ["`concept`", "'concepts'"]),
        ("    space: {batchsize: [2]}", ["`batchsize`", "'batch_size'"]),
        ("    search: {trails: 3}", ["`search.trails`", "'search.trials'"]),
        ("    triplet: 3", ["`triplet` is a section"]),
        ("    lr: -1", ["`lr`", "-1", "greater than 0"]),
        ("    lr: .nan", ["`lr`"]),
        ("    lr: [0.1, 0.2]", ["`lr`"]),
        ("    lr: {}", ["`lr`"]),
        ("    epochs: 1.5", ["`epochs`", "1.5"]),
        ("    seeds: 0", ["`seeds`"]),
        ("    setting: jont", ["`setting`", "'joint'"]),
        ("    backbone: {taps: [0]}", ["`backbone.taps`"]),
        ("    augment: true\n    epochs: 2", ["`augment`", "encoder: cnn"]),
        ("    space: {lr: [0.1, -1]}", ["`lr`", "-1"]),
        ("    space: {lr: []}", ["`lr`", "list of choices"]),
        ("    space: {lr: 0.1}", ["`lr`", "list of choices"]),
        ("    space: {lr: {low: 2, high: 1}}", ["`lr`", "less than"]),
        ("    space: {lr: {low: 1}}", ["`lr`", "`high` is missing"]),
        ("    space: {lr: {low: 1, high: 2, logg: true}}", ["`logg`", "'log'"]),
        ("    space: {replay.weight: {low: 0, high: 1, log: true}}", ["`replay.weight`", "above 0"]),
        ("    space: {triplet.batch: {low: 0, high: 1}}", ["`triplet.batch`"]),
        ("    space: {encoder: [frozen, cnn]}", ["`encoder`", "an arm for each"]),
        ("    search.sampler: grid\n    space: {lr: {low: 1, high: 2}}", ["`tpe`"]),
        ("  second: {method: cme}", ["'cme'", "'cem'"]),
        ("  second: {method: 'pathlib:Path'}", ["no method"]),
        ("  second: {epochs: 3}", ["'second'", "`method`"]),
        ("  second: 3", ["`arms.second`"]),
        ("sedes: 3", ["`sedes`", "'seeds'"]),
        ("extends: kandy2", ["`extends`", "'extend'"]),
        ("extend: kandi2", ["'kandi2'", "'kandy2'"]),
        ("extend: bse.yaml", ["bse.yaml", "'base.yaml'"]),
        ("extend: mine.yaml", ["extends itself"]),
        ("only: [secnd]\nextend: base.yaml", ["'secnd'", "'second'"]),
        ("only: first", ["`only`", "list"]),
        ("smoke: {epoch: 1}", ["`epoch`", "'epochs'"]),
        ("backbone.name: other", ["`backbone.name`", "already set"]),
    ],
)
def test_a_mistake_names_its_file_line_key_and_fix(load, line, words):
    with pytest.raises(UserError) as caught:
        load(ONE_ARM + line + "\n", smoke=line.startswith("smoke"))
    for word in ("mine.yaml, line 5", *words):
        assert word in str(caught.value)


def test_a_mistake_in_an_extended_file_names_that_file(load, tmp_path):
    (tmp_path / "base.yaml").write_text(BASE.replace("epochs: 8", "epochs: 0"))
    with pytest.raises(UserError, match=r"base\.yaml, line 6.*first.*`epochs`"):
        load("extend: base.yaml")


@pytest.mark.parametrize(
    ("flag", "word"),
    [
        ("epochs", "KEY=VALUE"),
        ("=3", "KEY=VALUE"),
        ("epoch=3", "'epochs'"),
        ("epochs=0", "`epochs`"),
        ("epochs=", "`epochs`"),
        ("epochs=[1,", "epochs"),
        ("arms.frist.epochs=3", "'first'"),
        ("arms.linear.epochs=3", "no key `epochs`"),
    ],
)
def test_a_bad_flag_is_quoted(load, flag, word):
    with pytest.raises(UserError) as caught:
        load(BASE, flag)
    assert f"--set {flag}" in str(caught.value) and word in str(caught.value)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (BASE, {"only": ["lineer"]}, "no arm 'lineer'. Did you mean 'linear'"),
        (ONE_ARM, {"smoke": True}, "no `smoke` section"),
        ("seeds: 3", {}, "no `arms`"),
        ("- 3", {}, "key: value"),
        ("arms: {a: {method: cem}}", {}, "`backbone` is missing"),
    ],
)
def test_what_is_missing_is_named(load, text, options, message):
    with pytest.raises(UserError, match=message):
        load(text, **options)


def test_dotted_keys_go_both_ways():
    tree, flat = {"a": {"b": {"c": 1}, "d": [2]}, "e": {}}, {"a.b.c": 1, "a.d": [2], "e": {}}
    assert (flatten(tree), nest(flat)) == (flat, tree)


@pytest.mark.parametrize(
    ("experiment", "setting"),
    [
        ("kandy2", "data.classes=3"),
        ("kandy2", "data.options.x=1"),
        ("cifar100", "data.tasks=2"),
        ("cifar100", "data.test_fraction=0.5"),
        ("cifar100", "vary.data.attribute_threshold=[1, 2]"),
    ],
)
def test_a_data_key_that_the_source_ignores_is_an_error(experiment, setting):
    key = setting.removeprefix("vary.").partition("=")[0]
    with pytest.raises(UserError, match=f"--set .*: the source `.*` does not read `{key}`. Remove it"):
        arms_of(experiment, setting)


def test_a_data_key_goes_to_the_arms_whose_source_reads_it(tmp_path):
    (tmp_path / "mixed.yaml").write_text(
        "extend: kandy2\nonly: [resnet50-ridge]\ndata.classes: 4\n"
        "arms: {photos: {method: ncm, data.source: folder}}\n"
    )
    scenes, photos = (arm.spec.data for arm in arms_of(tmp_path / "mixed.yaml", smoke=True).values())
    assert (scenes.curriculum, scenes.tasks, scenes.classes) == ("kandy2", 3, None)
    assert (photos.curriculum, photos.tasks, photos.classes) == (None, None, 4)


def test_the_papers_figures_are_not_for_a_smoke_run():
    assert arms_of("kandy2")["resnet50-continual"].spec.paper.avg_accuracy == 0.74
    assert arms_of("kandy2", smoke=True)["resnet50-continual"].spec.paper is None
