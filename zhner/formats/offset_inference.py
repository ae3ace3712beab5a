"""The offset convention of a file that stores no entity text, inferred from word boundaries and extreme offsets.

Under the true convention about nine span edges in ten lie on a word boundary; under a shifted one, about half do.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate

from zhner.annotation.spans import Span
from zhner.formats.conventions import ASTRAL_CHARACTER, UNIT_NAMES, Convention, Document, convert_mentions
from zhner.formats.source import ReadContext
from zhner.util.errors import ZhnerError

_SAMPLE_DOCUMENT_COUNT = 500
_MIN_SPAN_COUNT = 3  # Fewer spans cannot overrule a format's default.
_MIN_MARGIN = 2  # The difference in cost that separates two conventions.
_MIN_COST_RATIO = 1.5
_MAX_COST_PER_SPAN = 0.5  # Public corpora cost under 0.15 with the true convention, and over 0.6 with another.
_MIN_SPAN_COUNT_FOR_MAX_COST = 30
_OUT_OF_RANGE_COST = 3
_CLAUSE_PUNCTUATION = frozenset("，。、；：！？,;")


def sample_documents(documents: Sequence[Document]) -> Sequence[Document]:
    """Evenly spaced."""
    return documents[:: 1 + len(documents) // _SAMPLE_DOCUMENT_COUNT]


def infer_convention(
    documents: Sequence[Document],
    defaults: Sequence[Convention],
    candidates: Sequence[Convention],
    context: ReadContext,
) -> Convention:
    """`documents` all have mentions. `defaults` are those of the format, and `candidates` start with the first."""
    sample = sample_documents(documents)
    costs = _compute_costs(sample, candidates)
    # Base and end are chosen first, each with its best unit, since the unit affects only a few documents.
    shift_costs: dict[Convention, int] = {}
    for convention, cost in costs.items():
        shift_costs[convention.shift] = min(cost, shift_costs.get(convention.shift, cost))
    shift = defaults[0].shift
    if len(shift_costs) > 1:
        default = shift if all(each.shift == shift for each in defaults) else None
        shift = _choose_shift(shift_costs, default, sum(len(document.mentions) for document in sample), context)
    variants = [each for each in candidates if each.shift == shift]
    return _choose_unit(documents, variants, context)


def _compute_costs(documents: Sequence[Document], conventions: Sequence[Convention]) -> dict[Convention, int]:
    """The number of span edges that are implausible under each convention."""
    import rjieba

    costs = dict.fromkeys(conventions, 0)
    for document in documents:
        words = rjieba.cut(document.text.encode(errors="replace").decode())
        boundaries = set(accumulate(map(len, words), initial=0))
        for convention in conventions:
            spans = convert_mentions(document, convention)
            costs[convention] += sum(_compute_span_cost(document.text, boundaries, span) for span in spans)
    return costs


def _compute_span_cost(text: str, boundaries: set[int], span: Span) -> int:
    start, end, _ = span
    if not 0 <= start <= end <= len(text):
        return _OUT_OF_RANGE_COST
    if start == end:
        return 1
    is_start_implausible = start not in boundaries or text[start] in _CLAUSE_PUNCTUATION
    return is_start_implausible + (end not in boundaries or text[end - 1] in _CLAUSE_PUNCTUATION)


def _choose_shift(
    costs: dict[Convention, int], default: Convention | None, span_count: int, context: ReadContext
) -> Convention:
    best, second = sorted(costs, key=costs.__getitem__)[:2]
    is_plausible = costs[best] <= _MAX_COST_PER_SPAN * span_count
    if default and (costs[default] - costs[best] < _MIN_MARGIN or span_count < _MIN_SPAN_COUNT):
        if is_plausible or span_count < _MIN_SPAN_COUNT_FOR_MAX_COST:
            if _MIN_SPAN_COUNT * (costs[default] - costs[best]) >= span_count:
                context.problems.add(
                    f"file{{s}} with too few spans to confirm the offsets, read as {default.format_description()}",
                    context.name,
                    f"for {best.format_description()}, pass {best.format_flag()}",
                )
            return default
    elif is_plausible and costs[second] >= max(costs[best] + _MIN_MARGIN, _MIN_COST_RATIO * costs[best]):
        other = default or second
        context.problems.add(
            f"file{{s}} whose offsets were read as {best.format_description()}, which fits the word boundaries",
            context.name,
            f"{best.format_flag()} confirms it; for {other.format_description()}, pass {other.format_flag()}",
        )
        return best
    choices = "; ".join(
        f"{each.format_flag()} for {each.format_description()}" for each in sorted(costs, key=costs.__getitem__)
    )
    raise ZhnerError(
        f"{context.name}: the entities have no stored text, and no offset convention clearly fits the word "
        f"boundaries. Choose one: {choices}. If the text was edited after labelling, restore it."
    )


def _choose_unit(documents: Sequence[Document], variants: Sequence[Convention], context: ReadContext) -> Convention:
    """`variants` differ in their unit alone, and the first is the default."""
    default, *others = variants
    dependent = []
    for document in documents:
        spans = convert_mentions(document, default)
        if any(convert_mentions(document, other) != spans for other in others):
            dependent.append(document)
    if not dependent:
        return default
    costs = _compute_costs(sample_documents(dependent), variants)
    best = min(costs, key=costs.__getitem__)
    is_clear = costs[default] >= max(costs[best] + _MIN_MARGIN, _MIN_COST_RATIO * costs[best])
    chosen = best if is_clear else default
    if best == default and default.unit != "utf16":
        return default
    for document in dependent:
        has_astral = ASTRAL_CHARACTER.search(document.text)
        if best == default and not has_astral:
            continue
        cause = "characters beyond U+FFFF" if has_astral else "units of several code points"
        flags = " or ".join(each.format_flag() for each in variants if each != chosen)
        context.problems.add(
            f"record{{s}} with {cause}, whose offset unit was read as {UNIT_NAMES[chosen.unit]} "
            f"(otherwise pass {flags})",
            document.location,
        )
    return chosen
