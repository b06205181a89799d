import unicodedata

import pytest

from datagen.files.names import display_name, name_key


@pytest.mark.parametrize(
    ("folder", "shown"),
    [
        ("001.Black_footed_Albatross", "Black footed Albatross"),
        ("aquarium_fish", "aquarium fish"),
        ("7. sea  lion ", "sea lion"),
        ("001.747", "747"),
        ("2.5_inch_disk", "2.5 inch disk"),
        ("001.", "001."),
        ("_", "_"),
        ("cafe\u0301", "caf\u00e9"),
    ],
)
def test_display_name(folder, shown):
    assert display_name(folder) == shown


def test_spellings_of_one_name_share_a_key():
    decomposed = unicodedata.normalize("NFD", "crème brûlée")
    spellings = ["Crème Brûlée", "012.crème_brûlée", " CRÈME  BRÛLÉE", "CrèmeBrûlée", decomposed]
    assert len({name_key(name) for name in spellings}) == 1


def test_other_names_do_not():
    names = ["rose", "rosé", "2.5 inch", "3.5 inch", "1", "2", "no", "null"]
    assert len({name_key(name) for name in names}) == len(names)
