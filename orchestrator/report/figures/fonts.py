"""The fonts of the figures."""

import atexit
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from fontTools import subset
from matplotlib import font_manager

_MAIN, _LATIN = "DejaVu Sans", "Report Latin"
_LATIN_CHARACTERS = "".join(map(chr, range(32, 127))) + "−–±†²…"
_CJK_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "WenQuanYi Zen Hei",
    "Arial Unicode MS",
    "Microsoft YaHei",
)


@cache
def font_families() -> list[str]:
    """Each draws the characters that those before it lack."""
    installed = set(font_manager.get_font_names())
    _add_latin_part()
    return [_LATIN, _MAIN, *[name for name in _CJK_FONTS if name in installed][:1]]


@cache
def drawable_characters() -> set[int]:
    files = map(_file_of, font_families())
    return {code for file in files for code in font_manager.get_font(file).get_charmap()}


def _add_latin_part() -> None:
    """Each PDF embeds a part of its font. Cutting that out of the whole font would be most of a report's time."""
    options = subset.Options(glyph_names=True, notdef_outline=True)
    options.drop_tables += ["FFTM", "MATH"]
    atexit.register((folder := TemporaryDirectory(prefix="report-font-")).cleanup)
    file = Path(folder.name) / "latin.ttf"
    with subset.load_font(str(_file_of(_MAIN)), options) as font:
        cutter = subset.Subsetter(options)
        cutter.populate(text=_LATIN_CHARACTERS)
        cutter.subset(font)
        for record in font["name"].names:
            record.string = str(record).replace(_MAIN, _LATIN).replace("DejaVuSans", "ReportLatin")
        font.save(file)
    font_manager.fontManager.addfont(file)


def _file_of(family: str) -> str:
    return font_manager.findfont(font_manager.FontProperties(family=[family]))
