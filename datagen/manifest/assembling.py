"""The rows of a manifest, from columns that have their roles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from datagen.common.errors import UserError
from datagen.files.listing import natural, printable
from datagen.files.names import name_key
from datagen.manifest.class_names import name_classes
from datagen.manifest.columns import ImageColumn, is_a_grouping
from datagen.manifest.lists.listings import Listing, labels_in
from datagen.manifest.roles import Assignment, Evidence
from datagen.manifest.stores import Store
from datagen.manifest.table import Groups, Manifest, Row, experiences_of
from datagen.tables.reading import Column
from datagen.tables.roles import Roles
from datagen.tables.settings import as_list


@dataclass(frozen=True)
class Assembly:
    evidence: Evidence
    assignment: Assignment

    @cached_property
    def labels(self) -> dict[str, str]:
        """By image, for those that become samples. A blank among a table's classes leaves its image out."""
        column, domain = self.assignment.label.column, self.assignment.domain
        blank = {
            image
            for listing in self.listings
            if listing.roles.label
            for image, label in zip(listing.images, labels_in(listing.roles.label), strict=True)
            if not label
        }
        blank.difference_update(*(each.cells for each in self.assignment.label.of_tables))
        kept = (
            image for image in self.evidence.splits.by_image if image in column.cells and image not in blank
        )
        return self._spelled_alike(
            {image: column.cells[image] for image in kept if not domain or image in domain.cells}
        )

    @cached_property
    def listings(self) -> list[Listing]:
        """With the roles that their columns have got."""
        sources, assignment = self.evidence.joiner.sources, self.assignment

        def columns(listing: Listing, *made: ImageColumn | None) -> list[Column]:
            return next(
                (
                    list(found)
                    for each in made
                    if each and (found := sources.get(each, {}).get(listing.title))
                ),
                [],
            )

        def roles(listing: Listing) -> Roles:
            label, domain = columns(listing, *assignment.label.of_tables), columns(listing, assignment.domain)
            return replace(listing.roles, label=label, domain=domain or listing.roles.domain)

        return [replace(listing, roles=roles(listing)) for listing in self.evidence.tables.listings]

    @cached_property
    def grouped_listings(self) -> list[Listing]:
        """Also with each column as a group that has such a name, and is one in all the tables together."""
        if self.evidence.settings.columns.group:
            return self.listings
        values: dict[str, dict[str, str]] = {}
        for listing in self.listings:
            for column in listing.roles.named_as_groups:
                values.setdefault(column.key, {}).update(listing.by_image(column))
        chosen = {key for key, value in values.items() if is_a_grouping(value, self.labels)}

        def roles(table_roles: Roles) -> Roles:
            return replace(
                table_roles,
                group=[
                    *table_roles.group,
                    *(each for each in table_roles.named_as_groups if each.key in chosen),
                ],
            )

        return [replace(listing, roles=roles(listing.roles)) for listing in self.listings]

    @property
    def sorting(self) -> list[Listing]:
        """The listings that give classes or splits."""
        with_splits = {listing.title for listing in self.evidence.splits.listings}
        return [listing for listing in self.listings if listing.roles.label or listing.title in with_splits]

    @cached_property
    def layout(self) -> list[str]:
        """The `data.layout` that says how the folders are read."""
        evidence, domain = self.evidence, self.assignment.domain
        if evidence.settings.layout or not evidence.levels:
            return as_list(evidence.settings.layout)
        fields = dict.fromkeys(self.assignment.label.levels, "label")
        return evidence.levels.layout({**fields, domain: "domain"} if domain else fields)

    def manifest(self, store: Store, start: str, naming_files: Sequence[Path]) -> Manifest:
        """Its files lose the `start` that they share. `naming_files` may name the classes."""
        column, splits = self.assignment.label.column, self.evidence.splits.by_image
        classes = name_classes(self._classes(), naming_files, column.numbers)
        position, domains = {label: at for at, label in enumerate(classes.labels)}, self._domains
        rows = [
            Row(image.removeprefix(start), position[label], splits[image], domains.get(image, ""))
            for image, label in self.labels.items()
        ]
        is_of_folders = column.kind == "level" and not column.numbers and not domains
        as_text = sorted(position.values(), key=classes.labels.__getitem__) if is_of_folders else []
        arrivals = self.assignment.experience.cells if self.assignment.experience else {}
        by_file = {image.removeprefix(start): arrival for image, arrival in arrivals.items()}
        experiences = experiences_of(self.evidence.root, rows, classes, by_file)
        return Manifest(store, classes, rows, self._groups(start), experiences, field_order=as_text)

    @cached_property
    def _domains(self) -> Mapping[str, str]:
        if not (column := self.assignment.domain):
            return {}
        if len(column.counts) < self.evidence.settings.fewest:
            raise UserError(
                f"{self.evidence.root} has one domain. Give each a folder, as in sketch/cat/1.jpg."
            )
        names = {name: printable(name) for name in column.counts}
        return {image: names[name] for image, name in column.cells.items()}

    def _spelled_alike(self, labels: dict[str, str]) -> dict[str, str]:
        """Each class as its first domain's training images spell it. Two such folders side by side are refused."""
        splits, domains = self.evidence.splits.by_image, self._domains
        places = {(domains.get(image, ""), splits[image], label) for image, label in labels.items()}
        seen: dict[tuple[str, str, str], str] = {}
        spelled: dict[str, str] = {}
        for domain, split, label in sorted(
            places, key=lambda place: (natural(place[0]), place[1] != "train", place)
        ):
            key = name_key(printable(label))
            if (first := seen.setdefault((domain, split, key), label)) != label:
                problem = (
                    f"In {self.evidence.root}, {printable(first)!r} and {printable(label)!r} name the same "
                    "class"
                )
                raise UserError(f"{problem}. Merge them, or rename one.")
            spelled.setdefault(key, label)
        names = {label: spelled[key] for (_, _, key), label in seen.items()}
        return {image: names[label] for image, label in labels.items()}

    def _classes(self) -> list[str]:
        """In natural order. Those that the first domain lacks follow."""
        pairs = {(self._domains.get(image, ""), label) for image, label in self.labels.items()}
        classes = list(
            dict.fromkeys(label for _, label in sorted(pairs, key=lambda pair: tuple(map(natural, pair))))
        )
        if len(classes) < self.evidence.settings.fewest:
            raise UserError(
                f"{self.evidence.root} needs at least two classes, and has {len(classes)}. Give each class a "
                "folder; or call a table's column of classes `class`, or name it in `data.columns.label`."
            )
        return classes

    def _groups(self, start: str) -> Groups:
        columns: dict[str, dict[str, str]] = {}
        headings: dict[str, str] = {}
        for listing in self.grouped_listings:
            for column in listing.roles.group:
                columns.setdefault(headings.setdefault(column.key, column.setting), {}).update(
                    listing.by_image(column)
                )
        if self.assignment.group:
            columns["the folders"] = dict(self.assignment.group.cells)
        of_samples = {
            heading: {
                image.removeprefix(start): value for image, value in column.items() if image in self.labels
            }
            for heading, column in columns.items()
        }
        is_chosen = self.evidence.settings.columns.group or any(each.roles.group for each in self.listings)
        return Groups(of_samples, are_recognised=bool(headings) and not is_chosen)
