"""The passes over code points that normalize a batch, and that find terms in it.

Sentences lie end to end in `codes` `[N]`, with one 0 between neighbours.
"""

from __future__ import annotations

import numpy as np

from zhner.kernels.jit import kernel, subroutine

# Character classes. Those after ADDRESS are removed from the text.
PLAIN, ADDRESS, INVISIBLE, MARK, FORMATTING, EMOJI, SPACE, LINE_BREAK, SEPARATOR = range(9)
CLASS_SHIFT = 24  # A table entry is class << CLASS_SHIFT | code ^ replacement, so 0 leaves a character as it is.
CODE_MASK = (1 << CLASS_SHIFT) - 1

# Layout flags of a character of the normalized text.
SOFT_BOUNDARY = 1  # A space or formatting was removed before it. An entity pays a penalty for crossing that.
EMOJI_BOUNDARY = 2  # An emoji was removed before it. The penalty is higher.
HARD_BOUNDARY = 4  # No entity crosses from the previous character to this one.
OUTSIDE = 8  # The model's entities exclude it.
IN_ADDRESS = 16  # It continues a URL or an e-mail address.
WHITESPACE = 32  # It stands for whitespace.

# Verdicts on a match of a term. A CONFIRMED match has the span of one of the model's entities.
REFUSED, POSSIBLE, CONFIRMED = range(3)

MIN_WRAP_WIDTH = 8  # A shorter line is an item of a list.
MIN_WRAP_RATIO = 0.6  # A line that is shorter than this, relative to a neighbour, was ended on purpose.
MIN_COLUMN_GAP = 3  # This many spaces separate columns.

MAX_NAME_LENGTH = 3  # Lines up to this long are read as an enumeration.
MIN_SEGMENTED_DENSITY = 0.3  # Spaces per character in text that has a space between all its words.

# What the gap between two visible characters becomes. The last four are replaced by one character.
_JOIN, _SOFT, _AT_EMOJI, _HARD, _KEEP_SPACE, _SEPARATE_WORDS, _SEPARATE, _ENUMERATE = range(8)
_PROSE, _SEGMENTED, _LIST = range(3)  # What the spaces of a sentence mean.
_INDEX, _END, _SPACES, _BREAKS, _DECORATION = range(5)  # Columns of `visible`. The last three describe the gap before.


@kernel
def classify_codes(codes: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, np.ndarray, int, int]:
    """The replacement and class of each code, and how many codes are replaced and how many are not PLAIN."""
    replaced, classes = np.empty(len(codes), np.int32), np.empty(len(codes), np.uint8)
    replaced_count = special_count = 0
    for index in range(len(codes)):
        entry = table[np.uint32(codes[index])]
        replaced[index], classes[index] = codes[index] ^ (entry & CODE_MASK), entry >> CLASS_SHIFT
        replaced_count += entry & CODE_MASK != 0
        special_count += entry > CODE_MASK
    return replaced, classes, replaced_count, special_count


@subroutine
def _is_digit(code: int) -> bool:
    return 0x30 <= code <= 0x39


@subroutine
def _is_alphanumeric(code: int) -> bool:
    """Whether `code` is a digit, or a Latin, Greek or Cyrillic letter."""
    return _is_digit(code) or 0x61 <= code | 0x20 <= 0x7A or (0xC0 <= code <= 0x52F and code != 0xD7 and code != 0xF7)


@subroutine
def _is_western(code: int) -> bool:
    """Whether `code` belongs to a script that separates words with spaces."""
    return code < 0x80 or 0xC0 <= code < 0x2000 or 0xAC00 <= code <= 0xD7A3


@subroutine
def _is_han(code: int) -> bool:
    return 0x3400 <= code <= 0x9FFF or 0x20000 <= code <= 0x3FFFF


@subroutine
def _is_clause_end(code: int) -> bool:
    """One of ，。！？； in either width."""
    return code in (0xFF0C, 0x3002, 0xFF01, 0xFF1F, 0xFF1B, 0x2C, 0x21, 0x3F, 0x3B)


@subroutine
def _is_whitespace(codes: np.ndarray, flags: np.ndarray, index: int) -> bool:
    code = codes[index]
    if len(flags) and flags[index] & WHITESPACE:
        return True
    if code > 0x3000:
        return False
    return code <= 0x20 or 0x2000 <= code <= 0x200A or code in (0x85, 0xA0, 0x2028, 0x2029, 0x202F, 0x205F, 0x3000)


@subroutine
def _collect_visible(codes: np.ndarray, classes: np.ndarray, visible: np.ndarray) -> int:
    """Write a row for each character of one sentence that stays, and return their number."""
    count = spaces = breaks = decoration = 0
    for index in range(len(codes)):
        character_class = classes[index]
        if character_class <= ADDRESS:
            row = visible[count]
            row[_INDEX], row[_END], row[_SPACES], row[_BREAKS], row[_DECORATION] = (
                index, index + 1, spaces, breaks, decoration,
            )  # fmt: skip
            count += 1
            spaces = breaks = decoration = 0
        elif character_class == MARK:
            if count and not (spaces or breaks or decoration):
                visible[count - 1, _END] = index + 1
        elif character_class in (FORMATTING, EMOJI):
            decoration = max(decoration, character_class)
        elif character_class == SPACE:
            spaces += 1
        elif character_class == SEPARATOR:
            breaks += 2
        elif character_class == LINE_BREAK and not (index and codes[index - 1] == 0x0D and codes[index] == 0x0A):
            breaks += 1
    return count


@subroutine
def _measure_line(codes: np.ndarray, visible: np.ndarray, first: int) -> tuple[int, bool]:
    """The length of the line that starts at row `first`, and whether it has a clause's end."""
    has_clause_end, row = False, first
    while row < len(visible) and (row == first or not visible[row, _BREAKS]):
        has_clause_end |= _is_clause_end(codes[visible[row, _INDEX]])
        row += 1
    return row - first, has_clause_end


@subroutine
def _is_wrapped(previous_length: int, length: int, next_length: int, is_prose: bool, spacing: int) -> bool:
    """Whether a line ends only because it is full. `is_prose` says that it or the next has a clause's end."""
    if length < MIN_WRAP_WIDTH or length < MIN_WRAP_RATIO * max(previous_length, next_length):
        return False
    return is_prose or (spacing != _LIST and min(abs(length - previous_length), abs(length - next_length)) <= 1)


@subroutine
def _is_isolated(visible: np.ndarray, row: int) -> bool:
    """Whether the character has whitespace, or an end of the sentence, on both sides."""
    if not 0 <= row < len(visible):
        return False
    before = row == 0 or visible[row, _SPACES] + visible[row, _BREAKS] > 0
    return before and (row == len(visible) - 1 or visible[row + 1, _SPACES] + visible[row + 1, _BREAKS] > 0)


@subroutine
def _classify_spacing(codes: np.ndarray, visible: np.ndarray) -> int:
    """_LIST without any clause's end; _SEGMENTED if spaces are frequent and even precede one; else _PROSE."""
    clause_count = spaced_clause_count = gap_count = 0
    for row in visible:
        gap_count += row[_SPACES] > 0
        if _is_clause_end(codes[row[_INDEX]]):
            clause_count += 1
            spaced_clause_count += row[_SPACES] > 0
    if spaced_clause_count and gap_count >= MIN_SEGMENTED_DENSITY * len(visible):
        return _SEGMENTED
    return _PROSE if clause_count else _LIST


@subroutine
def _resolve_spaces(visible: np.ndarray, row: int, left: int, right: int, spacing: int, keeps_spaces: bool) -> int:
    width, isolated_count = visible[row, _SPACES], _is_isolated(visible, row - 1) + _is_isolated(visible, row)
    if isolated_count == 2:  # Letter spacing: at least three isolated characters, and no wider than a neighbouring gap.
        if _is_isolated(visible, row - 2) and width <= visible[row - 1, _SPACES]:
            return _JOIN
        if _is_isolated(visible, row + 1) and width <= visible[row + 1, _SPACES]:
            return _JOIN
    if keeps_spaces or (_is_western(left) and _is_western(right)):
        return _KEEP_SPACE
    if isolated_count == 2 or spacing == _SEGMENTED:
        return _JOIN
    if width >= MIN_COLUMN_GAP:
        return _SEPARATE
    return _SEPARATE_WORDS if spacing == _LIST and not isolated_count and _is_han(left) and _is_han(right) else _SOFT


@kernel
def remove_layout(
    codes: np.ndarray, classes: np.ndarray, lengths: np.ndarray, keeps_spaces: bool, fillers: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Remove what is only layout. Whitespace that separates becomes one of `fillers`: space, comma, enumeration comma.

    Returns the codes `[M]`, the lengths `[B]`, the layout flags `[M]`, and the offset map `[M, 2]`: the start and end
    of each character in its source sentence.
    """
    out, flags = np.zeros(len(codes), np.int32), np.zeros(len(codes), np.uint8)
    offsets, out_lengths = np.zeros((len(codes), 2), np.int32), np.empty_like(lengths)
    rows, source, count = np.empty((max(lengths), 5), np.int32), 0, 0
    for sentence, length in enumerate(lengths):
        own, own_classes, first = codes[source : source + length], classes[source : source + length], count
        source += length + 1
        visible = rows[: _collect_visible(own, own_classes, rows)]
        spacing, line_start, previous_length = _classify_spacing(own, visible), 0, 0
        for row in range(len(visible)):
            index, action = visible[row, _INDEX], _JOIN
            left, right = out[count - 1], own[index]
            if row and visible[row, _BREAKS]:
                line_length, is_prose = _measure_line(own, visible, line_start)
                next_length, is_next_prose = _measure_line(own, visible, row)
                is_single = visible[row, _BREAKS] == 1
                if not is_single:
                    action = _SEPARATE
                elif not _is_wrapped(previous_length, line_length, next_length, is_prose or is_next_prose, spacing):
                    action = _ENUMERATE if max(line_length, next_length) <= MAX_NAME_LENGTH else _SEPARATE
                elif _is_western(left) and _is_western(right) and not (_is_digit(left) and _is_digit(right)):
                    action = _KEEP_SPACE
                line_start, previous_length = row, line_length if is_single else 0
            elif row and visible[row, _SPACES]:
                action = _resolve_spaces(visible, row, left, right, spacing, keeps_spaces)
            if row and action <= _SOFT and visible[row, _DECORATION]:
                action = _AT_EMOJI if visible[row, _DECORATION] == EMOJI else _SOFT
            if action >= _SEPARATE and (_is_clause_end(left) or _is_clause_end(right) or left in (0xFF1A, 0x3001)):
                action = _HARD  # The text has its own mark here.
            hard_flag = HARD_BOUNDARY if action == _HARD or action >= _SEPARATE else 0
            if action >= _KEEP_SPACE:
                out[count] = fillers[0 if action == _KEEP_SPACE else 2 if action == _ENUMERATE else 1]
                flags[count] = WHITESPACE | hard_flag | (0 if action == _KEEP_SPACE else OUTSIDE)
                offsets[count, 0], offsets[count, 1] = visible[row - 1, _END], index
                count += 1
            flags[count] = SOFT_BOUNDARY if action == _SOFT else EMOJI_BOUNDARY if action == _AT_EMOJI else hard_flag
            if own_classes[index] == ADDRESS:
                flags[count] |= OUTSIDE | (IN_ADDRESS if index and own_classes[index - 1] == ADDRESS else 0)
            out[count], offsets[count, 0], offsets[count, 1] = right, index, visible[row, _END]
            count += 1
        out_lengths[sentence] = count - first
        count += 1
    return out[: count - 1], out_lengths, flags[: count - 1], offsets[: count - 1]


@kernel
def restore_spans(
    spans: np.ndarray, codes: np.ndarray, lengths: np.ndarray, flags: np.ndarray, offsets: np.ndarray
) -> None:
    """Trim the whitespace from each row (sentence, start, end, type), and map it through `offsets`, if any.

    A span of whitespace alone becomes empty.
    """
    sentence = first = 0
    for span in spans:
        while sentence < span[0]:
            first += lengths[sentence] + 1
            sentence += 1
        start, end = span[1], span[2]
        while start < end and _is_whitespace(codes, flags, first + start):
            start += 1
        while start < end and _is_whitespace(codes, flags, first + end - 1):
            end -= 1
        if len(offsets) and start < end:
            start, end = offsets[first + start, 0], offsets[first + end - 1, 1]
        span[1], span[2] = start, end


@subroutine
def _extend_hash(key: np.uint64, code: int) -> np.uint64:
    key = (key ^ np.uint64(code + 1)) * np.uint64(0x9E3779B97F4A7C15)
    return key ^ (key >> np.uint64(32))


@subroutine
def _find_slot(slots: np.ndarray, key: np.uint64) -> np.uint64:
    mask = np.uint64(len(slots) - 1)
    slot = (key >> np.uint64(32)) & mask
    while slots[slot, 1] and slots[slot, 0] != key:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def index_terms(
    codes: np.ndarray, lengths: np.ndarray, slots: np.ndarray, bloom: np.ndarray, max_lengths: np.ndarray
) -> np.ndarray:
    """Fill the tables of `find_terms`, and return for each term the index of the first term that equals it."""
    first_indexes, start = np.arange(len(lengths)), 0
    for term, length in enumerate(lengths):
        key = np.uint64(0)
        for offset in range(length):
            key = _extend_hash(key, codes[start + offset])
            if offset == 1:
                bucket = key & np.uint64(len(max_lengths) - 1)
                max_lengths[bucket] = max(max_lengths[bucket], length)
        start += length + 1
        if length:
            bloom[(key >> np.uint64(3)) & np.uint64(len(bloom) - 1)] |= np.uint8(1 << (key & np.uint64(7)))
            slot = _find_slot(slots, key)
            if not slots[slot, 1]:
                slots[slot, 0], slots[slot, 1] = key, term + 1
            first_indexes[term] = slots[slot, 1] - np.uint64(1)
    return first_indexes


@subroutine
def _extend_prefixes(
    codes: np.ndarray,
    length: int,
    prefixes: np.ndarray,
    bloom: np.ndarray,
    max_lengths: np.ndarray,
    candidates: np.ndarray,
) -> tuple[int, int]:
    """Extend each row (hash, start, maximum length) to `length` characters, and copy those that pass `bloom`.

    Returns how many rows may grow further, which move to the front, and how many `candidates` there are.
    """
    prefix_count = candidate_count = 0
    for row in range(len(prefixes)):  # Without a branch on the tables, their cache misses overlap.
        start, max_length = np.int64(prefixes[row, 1]), np.int64(prefixes[row, 2])
        key = _extend_hash(prefixes[row, 0], codes[start + length - 1])
        if length == 2:
            max_length = max_lengths[key & np.uint64(len(max_lengths) - 1)]
        candidates[candidate_count, 0], candidates[candidate_count, 1] = key, start
        byte = bloom[(key >> np.uint64(3)) & np.uint64(len(bloom) - 1)]
        candidate_count += bool((byte >> (key & np.uint64(7))) & np.uint64(1))
        prefixes[prefix_count, 0], prefixes[prefix_count, 1], prefixes[prefix_count, 2] = key, start, max_length
        prefix_count += bool(length < min(max_length, len(codes) - start))
    return prefix_count, candidate_count


@kernel
def find_terms(codes: np.ndarray, slots: np.ndarray, bloom: np.ndarray, max_lengths: np.ndarray) -> np.ndarray:
    """Rows of (term index, start, end), by length and then by start, overlapping ones included.

    A term is identified by its 64-bit hash. slots `[S, 2]` is a hash table of (hash, term index + 1). The one-bit Bloom
    filter `bloom` fits the cache, and spares most lookups. `max_lengths` bounds a term by its first two characters.
    """
    prefixes, candidates = np.empty((len(codes), 3), np.uint64), np.empty((len(codes), 3), np.uint64)
    for start in range(len(codes)):
        prefixes[start, 0], prefixes[start, 1], prefixes[start, 2] = 0, start, 2
    matches, count, prefix_count, length = np.empty((len(codes), 3), np.int32), 0, len(codes), 0
    while prefix_count:
        length += 1
        prefix_count, candidate_count = _extend_prefixes(
            codes, length, prefixes[:prefix_count], bloom, max_lengths, candidates
        )
        if count + candidate_count > len(matches):
            matches = np.concatenate((matches, matches))
        for row in range(candidate_count):  # An independent load of each first slot brings them all into the cache.
            candidates[row, 2] = slots[(candidates[row, 0] >> np.uint64(32)) & np.uint64(len(slots) - 1), 1]
        for row in range(candidate_count):
            if candidates[row, 2]:
                term, first = (
                    np.int64(slots[_find_slot(slots, candidates[row, 0]), 1]) - 1,
                    np.int64(candidates[row, 1]),
                )
                matches[count, 0], matches[count, 1], matches[count, 2] = term, first, first + length
                count += bool(term >= 0)
    return matches[:count]


@subroutine
def _splits_token(codes: np.ndarray, flags: np.ndarray, index: int) -> bool:
    """Whether a boundary before `index` lies inside a Latin word, a number such as 3.5, a URL or an address."""
    if index == 0 or index == len(codes):
        return False
    if len(flags) and flags[index] & (IN_ADDRESS | SOFT_BOUNDARY | EMOJI_BOUNDARY | HARD_BOUNDARY):
        return flags[index] & IN_ADDRESS != 0
    left, right = codes[index - 1], codes[index]
    if left == 0x2E:
        return index > 1 and _is_digit(codes[index - 2]) and _is_digit(right)
    if right == 0x2E:
        return index + 1 < len(codes) and _is_digit(left) and _is_digit(codes[index + 1])
    return _is_alphanumeric(left) and _is_alphanumeric(right)


@kernel
def judge_matches(
    matches: np.ndarray, codes: np.ndarray, flags: np.ndarray, lengths: np.ndarray, spans: np.ndarray
) -> np.ndarray:
    """The verdict on each row (type, start, end), given the model's own `spans` (sentence, start, end, type)."""
    entities, sentence, first = np.zeros((len(codes), 2), np.int32), 0, 0  # The start and length of each row's entity.
    for span in spans:
        while sentence < span[0]:
            first += lengths[sentence] + 1
            sentence += 1
        for index in range(first + span[1], first + span[2]):
            entities[index, 0], entities[index, 1] = first + span[1], span[2] - span[1]
    verdicts = np.empty(len(matches), np.uint8)
    for row in range(len(matches)):
        start, end = matches[row, 1], matches[row, 2]
        # An entity that is at least as long as the match, and overlaps it, covers one of its ends.
        is_refused = max(entities[start, 1], entities[end - 1, 1]) >= end - start
        is_refused |= _splits_token(codes, flags, start) or _splits_token(codes, flags, end)
        for index in range(start, end if len(flags) else start):
            is_refused |= flags[index] & HARD_BOUNDARY != 0 and (index > start or flags[index] & WHITESPACE != 0)
        is_entity = entities[start, 0] == start and entities[start, 1] == end - start
        verdicts[row] = CONFIRMED if is_entity else REFUSED if is_refused else POSSIBLE
    return verdicts


@kernel
def select_matches(matches: np.ndarray, lengths: np.ndarray, types: np.ndarray, is_taken: np.ndarray) -> None:
    """Accept each row (type, start, end), longest first, unless it overlaps one already accepted.

    The length and type of an accepted match are written at its start.
    """
    for row in range(len(matches)):
        start, end = matches[row, 1], matches[row, 2]
        if not (is_taken[start] or is_taken[end - 1]):  # An overlap with a longer match covers one of the ends.
            is_taken[start:end] = True
            lengths[start], types[start] = end - start, matches[row, 0]
