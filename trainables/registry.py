"""Methods by name."""

import inspect
from collections.abc import Mapping
from typing import Any

import torch

from datagen.common import plugins
from datagen.common.errors import UserError
from datagen.common.keys import derive_seed
from trainables.method import Method

BUILT_IN = {
    "cem": "trainables.cem.method:CEM",
    "mc2": "trainables.mc2.method:MC2",
    "mc2-plus": "trainables.mc2.plus:MC2Plus",
    "objects-rules": "trainables.rules.method:ObjectRules",
    "grounded": "trainables.grounded.method:Grounded",
    "cbm": "trainables.baselines.cbm:CBM",
    "label-free-cbm": "trainables.baselines.label_free:LabelFreeCBM",
    "ci-cbm": "trainables.baselines.ci_cbm:CICBM",
    "cem-supervised": "trainables.baselines.supervised_cem:SupervisedCEM",
    "labo": "trainables.baselines.labo:LaBo",
    "ncm": "trainables.baselines.ncm:NearestClassMean",
    "ridge": "trainables.baselines.ridge:Ridge",
    "finetune": "trainables.baselines.rehearsal:Finetune",
    "er": "trainables.baselines.rehearsal:ExperienceReplay",
    "der++": "trainables.baselines.rehearsal:DarkReplay",
    "lwf": "trainables.baselines.lwf:LwF",
    "fecam": "trainables.baselines.fecam:FeCAM",
    "ranpac": "trainables.baselines.ranpac:RanPAC",
    "concil": "trainables.baselines.concil:Concil",
    "zero-shot": "trainables.baselines.zero_shot:ZeroShot",
}


def locate_method(name: str) -> str:
    """`package.module:Name` for any name that an experiment may give a method."""
    return plugins.locate(name, BUILT_IN, "method")


def method_class(name: str) -> type[Method]:
    found = plugins.load(locate_method(name))
    if not (inspect.isclass(found) and issubclass(found, Method)):
        raise UserError(f"{name!r} is no method. Make it a subclass of trainables.Method.")
    return found


def method_code(cls: type[Method], config: Mapping[str, Any]) -> list[int | str]:
    """What stands for a method's code in keys: the `version` of each built-in class, and a hash of a user's own."""
    versions = [vars(base).get("version") for base in cls.__mro__ if plugins.is_ours(base.__module__)]
    code = [version for version in versions if version]
    of_the_user = [] if plugins.is_ours(cls.__module__) else [cls]
    of_the_user += map(plugins.load, cls.imports(cls.Config.model_validate(config)))
    return [*code, *map(plugins.source_hash, of_the_user)]


def build_method(
    name: str, config: Mapping[str, Any], shapes: Mapping[str, tuple[int, ...]], seed: int
) -> Method:
    """A new, untrained method, whose initial weights depend on `seed` alone."""
    cls = method_class(name)
    torch.manual_seed(derive_seed(seed, "init"))
    return cls(cls.Config.model_validate(config), shapes)
