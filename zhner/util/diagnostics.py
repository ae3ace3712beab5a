"""Problems in the data, collected so that each category is reported once."""

from __future__ import annotations

import logging
import reprlib

MAX_LOCATIONS_PER_WARNING = 3


def quote_value(value: object) -> str:
    """A user's value for a message: short, on one line, with invisible characters escaped."""
    formatter = reprlib.Repr()
    formatter.maxlevel, formatter.maxstring = 3, 50
    return formatter.repr(value)


class WarningCollector:
    """`locations[category]` lists the occurrences. A category's text follows a count, and `{s}` marks its plural.

    `errors` holds whole messages, which a summary never truncates.
    """

    def __init__(self) -> None:
        self.locations: dict[str, list[str]] = {}
        self.errors: list[str] = []

    def __len__(self) -> int:
        return sum(map(len, self.locations.values())) + len(self.errors)

    def add(self, category: str, location: str, detail: str = "") -> None:
        self.locations.setdefault(category, []).append(f"{location} ({detail})" if detail else location)

    def format_summary(self, max_locations: int = MAX_LOCATIONS_PER_WARNING) -> list[str]:
        """One line for each error, then one for each category: its count and the first `max_locations`."""
        lines = [f"error: {message}" for message in self.errors]
        for category, locations in self.locations.items():
            title = category.replace("{s}", "" if len(locations) == 1 else "s")
            lines.append(f"{len(locations):,} {title}: {format_locations(locations, max_locations)}")
        return lines

    def log_warnings(self, logger: logging.Logger) -> None:
        for line in self.format_summary():
            logger.warning("%s", line)


def format_locations(locations: list[str], max_locations: int) -> str:
    remainder = f"; and {len(locations) - max_locations:,} more" if len(locations) > max_locations else ""
    return "; ".join(locations[:max_locations]) + remainder
