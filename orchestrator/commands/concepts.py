"""`orchestrator concepts`"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from datagen.common.errors import UserError, suggest
from orchestrator.commands.common import run_verb


def concepts(
    classes: Annotated[
        Path, Argument(help="Class names: a text, JSON, YAML or CSV file, or a folder of class folders.")
    ],
    out: Annotated[Path, Option(metavar="FILE", help="The .json, .yaml or .csv file to write.")],
    model: Annotated[
        str | None,
        Option(metavar="NAME", help="A Hugging Face name, a folder, or the endpoint's name for it."),
    ] = None,
    endpoint: Annotated[
        str | None,
        Option(
            metavar="URL",
            help="An OpenAI-compatible server. OPENAI_API_KEY goes only to OpenAI, or to OPENAI_BASE_URL.",
        ),
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Another setting, such as timeout=120 (repeatable)."),
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the file if it exists.")] = False,
    redo: Annotated[bool, Option("--redo", help="Ask again what the cache has answers to.")] = False,
    cache: Annotated[str | None, Option(metavar="DIR", help="As for `sweep`.")] = None,
    address: Annotated[str | None, Option(metavar="ADDR", help="As for `sweep`.")] = None,
    in_process: Annotated[bool, Option("--in-process", help="As for `sweep`.")] = False,
) -> None:
    """Ask a language model for the concepts of each class."""
    from datagen.concepts.files import check_format, write_concepts
    from datagen.storage.folder import Folder
    from datagen.tables.class_lists import read_classes
    from orchestrator.engine.open_executor import open_executor
    from orchestrator.pipeline.progress.monitor import Monitor
    from orchestrator.pipeline.stages.concepts import UnansweredError, extract
    from orchestrator.plan.vocabulary import Extraction
    from orchestrator.run_folder.layout import default_cache

    out, cache_folder = out.expanduser(), Folder(cache or default_cache())
    check_format(out)
    _check_free(out, overwrite)
    names = read_classes(classes)
    extraction = Extraction(_spec(settings or [], model=model, endpoint=endpoint), [names], cache_folder)
    cache_folder.check_writable("--cache")
    Folder(out.parent).check_writable("--out")
    monitor = Monitor()
    with open_executor("concepts", address, in_process, monitor.say) as executor, monitor.stage("concepts"):
        try:
            lists = extract(extraction, executor, monitor, redo)
        except UnansweredError as error:
            if not (others := [name for name in names if name not in error.classes]):
                raise UserError(error.problem) from None
            lists = extract(Extraction(extraction.spec, [others], cache_folder), executor, monitor, redo)
            lists = replace(lists, by_class={name: lists.by_class.get(name, []) for name in names})
            monitor.say(f"{error.problem} Write their concepts into {out} before you use it.")
    _check_free(out, overwrite)
    write_concepts(out, lists)
    count = len({text for texts in lists.by_class.values() for text in texts})
    filled = sum(map(bool, lists.by_class.values()))
    print(f"{count:,} concepts for {filled:,} classes are in {out}. Edit it, or give it to --concepts.")


def _check_free(out: Path, overwrite: bool) -> None:
    if out.is_dir():
        raise UserError(f"{out} is a folder. Give --out the name of a file.")
    if out.exists() and not overwrite:
        raise UserError(f"{out} exists. Give --out another name, or add --overwrite.")


def _spec(settings: list[str], **options: str | None) -> Any:
    from pydantic import ValidationError

    from datagen.concepts.spec import Concepts

    known = [key for key in Concepts.model_fields if key not in ("file", "threshold", "subset", "shuffle")]
    values = {}
    for setting in settings:
        key, equals, value = setting.removeprefix("concepts.").partition("=")
        if key not in known:
            raise UserError(f"--set: there is no setting {key!r}. {suggest(key, known)}")
        if not equals:
            raise UserError(f"--set {key} needs a value. Write {key}=VALUE.")
        values[key] = value
    values |= {key: given for key, given in options.items() if given is not None}
    try:
        return Concepts.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        raise UserError(f"The setting {first['loc'][0]!r} is invalid. {first['msg']}.") from None


if __name__ == "__main__":
    run_verb(concepts)
