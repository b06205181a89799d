"""From checked arms to plans: this is where data sets, models and hardware are looked at, and refused."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from functools import cache, partial
from typing import Any

from pydantic import TypeAdapter

from datagen.common.errors import UserError, suggest
from datagen.common.keys import content_key
from datagen.common.records import Json
from datagen.features.backbones import spec as backbones
from datagen.features.backbones.hub import ModelRef, resolve
from datagen.features.backbones.spec import FEATURES, NO_MODEL, PIXELS, Backbone, Shapes
from datagen.features.cache import FeatureSet
from datagen.features.objects.spec import PinnedObjects, Role
from datagen.features.text_encoders import text_width
from datagen.files.images import Preprocessing
from datagen.kandy.source import KandySource
from datagen.storage.folder import Folder
from orchestrator.engine.executor import Executor
from orchestrator.experiment.arms import CheckedArm, Experiment
from orchestrator.experiment.dotted import nest
from orchestrator.experiment.schema import SIZES, STREAMS
from orchestrator.plan.arm import ArmPlan
from orchestrator.plan.data_set import DataSet, source_of
from orchestrator.plan.given_features import check_one_space, fitted_to, given_inputs
from orchestrator.plan.protocol import tasks_of
from orchestrator.plan.teachers import with_its_teacher
from orchestrator.plan.vocabulary import ConceptSource, TextSet, concept_source
from orchestrator.run_folder.layout import downloads_folder
from trainables.abilities import NamesOutputs
from trainables.jobs.job import Resources
from trainables.registry import BUILT_IN, method_class
from trainables.training.loop import WITHOUT_GRADIENTS
from trainables.training.scenarios import SCENARIOS

_SMALL_HEAD_GPUS = 0.25
_GPU_STACK = 8
_INPUT_FIXES = {
    "pooled": "a backbone's features. Name a model in `backbone`",
    "tokens": "patch tokens. Set `backbone.tokens`, to `all` or to the side of a grid",
    "pixels": f"the images themselves. Set `backbone: {PIXELS}`",
    "objects": "an image's objects. Set `objects.finder: plain`",
}


def plan_arms(
    experiment: Experiment,
    cache_folder: Folder,
    executor: Executor,
    precisions: Mapping[str, str],
) -> list[ArmPlan]:
    """`precisions` are those that the run folder recorded by arm, which `auto` keeps on other hardware."""
    data_sets: dict[str, DataSet] = {}
    concept_sources: dict[str, ConceptSource] = {}
    resolve_once = cache(resolve)

    def plan(arm: CheckedArm) -> ArmPlan:
        if (options := arm.spec.data.model_dump_json()) not in data_sets:
            data_sets[options] = DataSet(
                source_of(arm.spec.data, downloads_folder(cache_folder)), cache_folder
            )
        data = data_sets[options]
        arm = fitted_to(with_its_teacher(arm, data.description), data.description)
        arm = _with_its_cut(arm, resolve_once, cache_folder)
        spec, precision = arm.spec, None if arm.spec.precision == "auto" else arm.spec.precision
        on_gpus = _on_gpus(arm, executor)
        chosen = precision or precisions.get(arm.name) or executor.precision(on_gpus)
        resources, model = _resources(arm, executor, chosen), resolve_once(spec.backbone.name)
        shapes, preprocessing = given_inputs(data.description) or _inputs_of(
            spec.backbone, model, cache_folder
        )
        objects = _pinned(arm, data, resolve_once)
        if objects:
            shapes = _object_shapes(arm.name, objects, shapes, cache_folder, resolve_once)
        _check_fit(arm, data, shapes)
        _check_stream(arm)
        arm = _with_a_fitting_paper(arm, data)
        squashes = preprocessing.squashed and not (objects or data.description.is_square)
        features = FeatureSet(
            cache_folder, data.stored.folder, spec.backbone, model.revision, chosen, objects, squashes
        )
        tasks, concepts, text = tasks_of(spec.data, data.description), None, None
        if arm.needs.concepts:
            if (key := options + spec.concepts.model_dump_json()) not in concept_sources:
                concept_sources[key] = concept_source(spec.concepts, data.description, tasks, cache_folder)
            concepts = concept_sources[key]
        if arm.needs.text:
            names = tuple(data.description.groups), concepts and replace(concepts, shuffle=None)
            text = TextSet(cache_folder, resolve_once(spec.text), arm.needs.aligned, *names, spec.prompts)
            shapes["text"] = (_text_width(text),), "float32"
            check_one_space(arm, shapes)
        inputs = model, features, shapes, preprocessing
        object_models = _models_of(objects, resolve_once)
        return ArmPlan(
            experiment.name, arm, data, tasks, *inputs, resources, concepts, text, object_models, on_gpus
        )

    plans = [_counted(_taught(plan(arm))) for arm in experiment.arms]
    for each in plans:
        _check_folds(each)
    return plans


def _counted(plan: ArmPlan) -> ArmPlan:
    """With the size of its backbone. That of the models behind an object finder is not known."""
    backbone, revision = plan.features.backbone, plan.model.revision

    def find() -> int:
        from datagen.features.backbones.extractor import parameter_count

        return parameter_count(backbone, revision)

    if plan.object_models or backbone.name in NO_MODEL:
        return replace(plan, backbone_parameters=None if plan.object_models else 0)
    key = content_key("parameters", backbone.size, revision)
    return replace(plan, backbone_parameters=_remembered(plan.features.cache, key, find))


def _taught(plan: ArmPlan) -> ArmPlan:
    """With the pass of its teacher, if it has one. That is its text model too."""
    if not (plan.text and (teacher := plan.arm.spec.teacher)):
        return plan
    model = plan.text.model
    shapes, preprocessing = _inputs_of(teacher.backbone, model, plan.features.cache)
    features = replace(
        plan.features,
        backbone=teacher.backbone,
        revision=model.revision,
        objects=None,
        squashes=preprocessing.squashed and not plan.data.description.is_square,
        sample=teacher.images,
    )
    as_backbone = replace(
        plan, model=model, features=features, shapes=shapes, preprocessing=preprocessing, object_models={}
    )
    return replace(plan, shapes={**plan.shapes, "teacher": shapes["pooled"]}, teacher=as_backbone)


def _with_a_fitting_paper(arm: CheckedArm, data: DataSet) -> CheckedArm:
    """Without published figures, where the folder holds only a part of the data set that they are for."""
    limits = arm.spec.data.model_dump(include={"classes", *SIZES - {"seed"}}, exclude_none=True)
    if data.description.partial and not limits:
        return replace(arm, spec=arm.spec.without_paper("it is for the whole data set"))
    return arm


def _on_gpus(arm: CheckedArm, executor: Executor) -> bool:
    return bool(executor.capacity.gpus) and arm.spec.gpus != 0


def _usual_gpus(arm: CheckedArm, alone: bool) -> float:
    if not (arm.trains_by_gradient or arm.needs.gpu or arm.needs.long_runs):
        return 0
    return 1 if alone else _SMALL_HEAD_GPUS


def _resources(arm: CheckedArm, executor: Executor, precision: str) -> Resources:
    spec, capacity = arm.spec, executor.capacity
    alone = spec.workers > 1 or arm.needs.long_runs  # NCCL takes one process for each GPU.
    gpus = _usual_gpus(arm, alone) * bool(capacity.gpus) if spec.gpus is None else spec.gpus
    place = executor.place
    executor.check_workers(arm.name, spec.workers)
    if spec.workers > capacity.cpus:
        raise UserError(
            f"The arm {arm.name} asks for {spec.workers} workers, and {place} has {capacity.cpus} CPUs. "
            f"Give --workers {capacity.cpus} or fewer, or a larger cluster with --address."
        )
    if spec.workers * gpus > capacity.gpus:
        raise UserError(
            f"The arm {arm.name} asks for {spec.workers} workers with {gpus:g} GPU each, and {place} has "
            f"{capacity.gpus} GPUs. Lower --workers, or train on CPUs with --set gpus=0."
        )
    if spec.workers > 1 and 0 < gpus < 1:
        raise UserError(
            f"The arm {arm.name} has several workers, which cannot share a GPU. Use --set gpus=1."
        )
    cpus = min(spec.cpus, capacity.cpus // spec.workers)
    stackable = arm.method.trains_stacked and not alone and not spec.backbone.tune
    stack = (spec.stack or (_GPU_STACK if gpus else 1)) if stackable else 1
    training = "bfloat16" if precision == "bfloat16" and _on_gpus(arm, executor) else "float32"
    return Resources(spec.workers, cpus, gpus, training, stack)


def _with_its_cut(arm: CheckedArm, resolve: Callable[[str], ModelRef], cache_folder: Folder) -> CheckedArm:
    """A tuned backbone gets its `tune_after` where it needs one, and the arm a note of what is tuned."""
    if not (backbone := arm.spec.backbone).tune:
        return arm
    revision = resolve(backbone.name).revision

    def find() -> tuple[str | None, str]:
        from datagen.features.backbones.tuning import find_cut

        return find_cut(backbone, revision)

    after, first = _remembered(
        cache_folder, content_key("cut", backbone.tune, backbone.tune_after, revision), find
    )
    what = "adapters in its backbone" if backbone.adapter else "its backbone"
    when = "" if backbone.keeps_tuning else ", on the first task alone"
    note = f"{arm.spec.note} {arm.name} tunes {what} from {first} on{when}.".strip()
    changes = {"backbone": backbone.model_copy(update={"tune_after": after}), "note": note}
    return replace(arm, spec=arm.spec.model_copy(update=changes))


def _inputs_of(backbone: Backbone, model: ModelRef, cache_folder: Folder) -> tuple[Shapes, Preprocessing]:
    """The shapes of a backbone's features, and its preprocessing."""

    def find() -> Json:
        from datagen.features.backbones.extractor import output_shapes, preprocessing_of

        preprocessing = asdict(preprocessing_of(backbone, model.revision))
        return {"shapes": output_shapes(backbone, model.revision), "preprocessing": preprocessing}

    settings = backbone.model_dump(mode="json", exclude_defaults=True, exclude=backbones.TRAINING_KEYS)
    found = _remembered(
        cache_folder, content_key("inputs", backbones.VERSION, settings, model.revision), find
    )
    shapes = {kind: (tuple(shape), dtype) for kind, (shape, dtype) in found["shapes"].items()}
    return shapes, TypeAdapter(Preprocessing).validate_python(found["preprocessing"])


def _shows_solid_squares(data: DataSet, backbone: Backbone) -> bool:
    """KANDY's drawn shapes are flat and solid. Augmented copies of them are not."""
    return isinstance(data.source, KandySource) and data.source.draws_squares and not backbone.views


def _pinned(arm: CheckedArm, data: DataSet, resolve: Callable[[str], ModelRef]) -> PinnedObjects | None:
    objects, symbols = arm.spec.objects, data.description.symbols
    if symbols and (not objects or arm.spec.backbone.views):
        raise UserError(
            f"The arm {arm.name} needs images, and {arm.spec.data.path} holds tables of symbols. Run the "
            "experiment `scenes`, or give the arm `objects.finder: plain` in place of its backbone."
        )
    if not objects:
        return None
    from datagen.features.objects.pinning import pin, pin_symbols  # It imports SciPy.

    try:
        if symbols:
            return pin_symbols(objects, symbols)
        return pin(objects, resolve, _shows_solid_squares(data, arm.spec.backbone))
    except UserError as error:
        raise UserError(f"The arm {arm.name}: {error}") from None


def _models_of(objects: PinnedObjects | None, resolve: Callable[[str], ModelRef]) -> dict[Role, ModelRef]:
    return {role: resolve(pinned.name) for role, pinned in objects.models.items()} if objects else {}


def _object_shapes(
    arm: str,
    objects: PinnedObjects,
    backbone: Shapes,
    cache_folder: Folder,
    resolve: Callable[[str], ModelRef],
) -> Shapes:
    from datagen.features.objects.extractor import object_shapes
    from datagen.features.objects.symbols import symbol_shapes
    from datagen.features.objects.views.loader import View
    from datagen.features.objects.views.look import look_backbone, words_backbone

    def shapes_of(model: Backbone) -> Shapes:
        return _inputs_of(model, resolve(model.name), cache_folder)[0]

    if objects.symbols:
        return symbol_shapes(objects.symbols, objects.most)
    if objects.crops and "pooled" not in backbone:
        raise UserError(f"The arm {arm} has `objects.crops`, which needs a model. Name one in `backbone`.")
    if "words" in objects.models:
        shapes_of(words_backbone(objects.models["words"]))  # It refuses a model that reads no text.
    widths = {
        kind: shapes_of(look_backbone(objects))["tokens"][0][1]
        if name == "look"
        else View(name, objects).width
        for kind, name in objects.measured.items()
    }
    return object_shapes(objects, backbone["pooled"][0][0] if objects.crops else 0, widths)


def _text_width(text: TextSet) -> int:
    find = partial(text_width, text.model.name, text.model.revision, aligned=text.aligned)
    return _remembered(text.cache, content_key("width", text.model.revision, text.aligned), find)


def _remembered(cache_folder: Folder, key: str, find: Callable[[], Any]) -> Any:
    """Facts about a model are cached, since finding them imports its library, which takes seconds."""
    name = f"facts/{key}.json"
    try:
        return cache_folder.read_sealed(name)["found"]
    except (OSError, ValueError, KeyError):
        found = find()
    if cache_folder.exists():
        cache_folder.write_sealed(name, {"found": found})
    return found


def _check_can_tune(arm: CheckedArm, start: str) -> None:
    if arm.spec.objects or "pixels" in arm.needs.inputs:
        raise UserError(f"{start} does not read a backbone's features of the image. Remove `backbone.tune`.")
    if not arm.trains_by_gradient:
        raise UserError(f"{start} trains nothing by gradient. {WITHOUT_GRADIENTS}")


def _check_fit(arm: CheckedArm, data: DataSet, shapes: Shapes) -> None:
    start, description = f"The arm {arm.name} uses {arm.spec.method}, which", data.description
    if data.scenario.kind not in arm.method.kinds:
        wanted = SCENARIOS[arm.method.kinds[0]].summary
        raise UserError(f"{start} learns {wanted}. Change its `method` or its `data`.")
    if arm.spec.backbone.tune:
        _check_can_tune(arm, start)
    for kind in arm.needs.inputs:
        if kind not in shapes:
            raise UserError(f"{start} reads {_INPUT_FIXES.get(kind, f'{kind!r}, which no backbone gives')}.")
    is_in_one_space = arm.spec.backbone.aligned and arm.spec.backbone.name in (arm.spec.text, FEATURES)
    if arm.needs.aligned and not (is_in_one_space or arm.spec.teacher):
        other = " Or keep the backbone, and name that model in `teacher`." * arm.needs.takes_teacher
        raise UserError(
            f"{start} compares images with texts. Give `backbone.name` and `text` the same image-text model, "
            f"and set `backbone.aligned: true`.{other}"
        )
    config = arm.method.Config.model_validate(nest(arm.defaults))
    for name in arm.method.named_outputs(config) if issubclass(arm.method, NamesOutputs) else ():
        if name not in description.groups:
            raise UserError(
                f"The arm {arm.name} names {name!r}, which the data lacks. {suggest(name, description.groups)}"
            )
    if arm.needs.true_concepts and not description.concepts:
        other = " To learn the concepts that classes list, use `cem-supervised`." * bool(
            description.class_concepts
        )
        raise UserError(
            f"{start} is given true concepts, and this data set has none. Leave the arm out.{other}"
        )


def _check_stream(arm: CheckedArm) -> None:
    for key in STREAMS:
        if getattr(arm.spec.data, key) and key not in arm.method.streams:
            able = ", ".join(name for name in BUILT_IN if key in method_class(name).streams)
            raise UserError(
                f"The arm {arm.name} has `data.{key}`, and {arm.spec.method} takes each class at once. Remove the "
                f"key, or use one of {able}. A method of your own names the key in its `streams`."
            )
    if arm.spec.data.one_pass and arm.spec.backbone.tune_tasks:
        raise UserError(
            f"The arm {arm.name} has `data.one_pass`, and `backbone.tune_tasks` would see the first experience "
            "again. Remove one of the keys."
        )


def _check_folds(plan: ArmPlan) -> None:
    if plan.data.description.census:
        _ = plan.folds, plan.copies  # Each refuses too small a class, before any work.
    if plan.arm.spec.data.folds and plan.arm.spec.backbone.views:
        raise UserError(
            f"The arm {plan.arm.name} has `backbone.views`, which only training images get, and `data.folds` moves "
            "images between splits. Remove one of the keys."
        )
