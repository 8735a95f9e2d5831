"""Recognition of a series name that is another spelling of a stored one."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import SequenceMatcher

# A token of up to this many letters, like a number, is an identifier: "A" in "Feeder A".
MAX_IDENTIFIER_LETTERS = 2
# The least `SequenceMatcher.ratio` between a name's words and a mistyped form of them.
MIN_TYPO_SIMILARITY = 0.8


def find_respelled_name(name: str, stored_names: Iterable[str], allow_typos: bool) -> str | None:
    """Return the first of `stored_names` that `name` respells, or None.

    Case, accents, separators, leading zeros and a spreadsheet's ".0" are ignored. With
    `allow_typos`, the words may also differ slightly if the identifiers are equal.
    """
    tokens = _tokenize_name(name)
    identifiers, words = _split_identifiers(tokens)
    for stored_name in stored_names:
        stored_tokens = _tokenize_name(stored_name)
        if _join_words(tokens) == _join_words(stored_tokens):
            return stored_name
        stored_identifiers, stored_words = _split_identifiers(stored_tokens)
        if (
            allow_typos
            and identifiers == stored_identifiers
            and SequenceMatcher(None, words, stored_words).ratio() >= MIN_TYPO_SIMILARITY
        ):
            return stored_name
    return None


def _tokenize_name(name: str) -> list[int | str]:
    """Split `name` into its numbers and its runs of lowercase, unaccented letters."""
    text = unicodedata.normalize("NFKD", name).casefold().strip().removesuffix(".0")
    text = "".join(character for character in text if not unicodedata.combining(character))
    tokens = re.findall(r"\d+|[^\W\d_]+", text)
    return [int(token) if token.isdecimal() else token for token in tokens]


def _join_words(tokens: list[int | str]) -> str:
    """Concatenate `tokens`, with separators only around numbers."""
    return "".join(f" {token} " if isinstance(token, int) else token for token in tokens)


def _split_identifiers(tokens: list[int | str]) -> tuple[list[int | str], str]:
    """Return the identifiers among `tokens`, and the concatenation of the others."""
    words = [
        token for token in tokens if isinstance(token, str) and len(token) > MAX_IDENTIFIER_LETTERS
    ]
    return [token for token in tokens if token not in words], "".join(words)
