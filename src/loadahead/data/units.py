"""Detection of the load's unit in a header, title or cell, and conversion between units."""

import re
import unicodedata

# Each unit also has an energy form with the suffix "h", and the same factor in watt-hours.
WATTS_PER_UNIT = frozendict({"W": 1, "kW": 1e3, "万kW": 1e7, "MW": 1e6, "GW": 1e9, "亿kW": 1e11})
# Pairs of a pattern and its replacement, applied in order, which normalize the names of units.
UNIT_SUBSTITUTIONS = (
    (r"(?-i:(?<=[a-z]{2})(?=[KMG][Ww]h?\b))", " "),
    ("(?<=watt)[- ]?hours?", "h"),
    ("千瓦|k(?:ilo)?watts?|квт", "kW"),
    ("兆瓦|megawatts?|мвт", "MW"),
    ("watth|whs\\b", "Wh"),
    ("(power|load)[ _]w(?:atts?)?$", r"\1 (W)"),
    (r"(?<=[(\[])(?:watts?|вт)|^watts?$", "W"),
    (r"(?<=W)(?:[时時]|[·⋅*.]h\b|[·⋅*. ]?ч)", "h"),
    ("(?<=[万亿千]) +", ""),
    ("千kW", "MW"),
    # The digit in a code such as "T1" or "L2" is not a multiplier.
    (r"\b(?:[flpt]|rate |tarie?f+ |register )\d ", " "),
)
UNITS_BY_LOWERCASE_NAME = frozendict(
    (unit.lower(), unit)
    for power in (*WATTS_PER_UNIT, "kVA", "MVA", "kvar", "Mvar")
    for unit in (power, f"{power}h")
)
# A unit after a number, as in "10 MW", is a multiplier or a rating, and does not match.
LOAD_UNIT_PATTERN = (
    rf"(?<![a-z万亿百十\d])(?<!\d )({'|'.join(UNITS_BY_LOWERCASE_NAME)})(?![a-z]|/m)"
)
# The text after a label such as "Unit:" or "in", or after an opening bracket.
LABELED_UNIT_PATTERN = (
    r"(?i)(?:单位|単位|units?|einheit|unité|unidad|\bin |\ben |[(\[（\u3014【])[:： ]*(\S+ ?\S*)"
)
# Any load or weather unit that may follow a number in a cell, or appear in a row of units. The
# pattern is also valid in Arrow's regular expression syntax (RE2).
ANY_UNIT_PATTERN = (
    r"(?i:万?[kmg]?(?:wh?|var?h?)|万?[千兆]瓦时?|(?:°|º|deg ?)[cf]?|[cfk]|度"
    r"|%|mm|m/s|km/h|mph|hpa|w/m2)"
)


def find_unit(text: str) -> str | None:
    """Return the canonical name of the load unit in `text`, or None if it has none or several."""
    text = unicodedata.normalize("NFKC", text)
    for pattern, replacement in UNIT_SUBSTITUTIONS:
        text = re.sub(f"(?i){pattern}", replacement, text)
    # "W" is often a zone name or an initial, so it counts only in brackets or as the whole text.
    units = {
        UNITS_BY_LOWERCASE_NAME[match[1]]
        for match in re.finditer(LOAD_UNIT_PATTERN, text.lower())
        if match[1] != "w" or re.search(r"[(\[\u3014【]W[)\]\u3015】]|^W$", text)
    }
    return units.pop() if len(units) == 1 else None


def find_cell_unit(text: str) -> str | None:
    """Return the load unit after the number in a cell such as "12.5 MW", or None."""
    return find_unit(re.sub(r"^[-+(\d.,' ]+", "", text))


def find_title_unit(text: str) -> str | None:
    """Return the first load unit that a title labels as a unit, or None.

    Unlabeled units are ignored, because a title may also state a transformer's rating.
    """
    return next(filter(None, map(find_unit, re.findall(LABELED_UNIT_PATTERN, text))), None)


def has_other_unit(name: str) -> bool:
    """Return whether a column name has a bracketed non-load unit, such as %, kV or a currency."""
    units = r"%|k?(?:A|V(?!A))|p\.?u\.?|m[3³]|[$€£¥元円]|EUR|USD|GBP"
    return bool(re.search(rf"[(\[（\u3014【] ?(?:{units})[^a-z]", name + " "))


def is_energy_unit(unit: str | None) -> bool:
    """Return whether `unit` measures energy, such as kWh, rather than power."""
    return unit is not None and unit.endswith("h")


def get_conversion_factor(source_unit: str, target_unit: str) -> float | None:
    """Return the factor from `source_unit` to `target_unit`, or None if they are incompatible."""
    source_watts = WATTS_PER_UNIT.get(source_unit.removesuffix("h"))
    target_watts = WATTS_PER_UNIT.get(target_unit.removesuffix("h"))
    if source_watts and target_watts and is_energy_unit(source_unit) == is_energy_unit(target_unit):
        return source_watts / target_watts
    return None
