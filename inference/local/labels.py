"""The local models' classes. Their order is the order of the output, so a change needs a refit."""

from inference.judge import Category, MemoryType

LASTING_LABELS = ("fact", "preference", "habit", "skill", "relationship", "goal", "instruction")
KEPT_LABELS = (*LASTING_LABELS, "event", "context")
LABELS = (*KEPT_LABELS, "none", "foreign", "fiction", "private")

# A word continues a span, or starts one that is self-contained, answers a question or refers back.
BOUNDARIES = ("inside", "", "?", "^")

TOPIC_CATEGORIES = {
    "name": Category.PERSONAL,
    "age": Category.PERSONAL,
    "identity": Category.PERSONAL,
    "language": Category.PERSONAL,
    "home": Category.PERSONAL,
    "job": Category.PROFESSIONAL,
    "education": Category.PROFESSIONAL,
    "money": Category.PERSONAL,
    "partner": Category.RELATIONSHIPS,
    "children": Category.RELATIONSHIPS,
    "family": Category.RELATIONSHIPS,
    "pet": Category.RELATIONSHIPS,
    "diet": Category.PREFERENCES,
    "allergy": Category.HEALTH,
    "condition": Category.HEALTH,
    "medication": Category.HEALTH,
    "substance": Category.HEALTH,
    "transport": Category.PERSONAL,
    "tech": Category.PREFERENCES,
    "sport": Category.HOBBIES,
    "hobby": Category.HOBBIES,
    "taste": Category.PREFERENCES,
    "routine": Category.PERSONAL,
    "travel": Category.PERSONAL,
    "style": Category.PREFERENCES,
    "other": Category.PERSONAL,
}
TOPICS = tuple(TOPIC_CATEGORIES)

LABEL_COLUMNS = slice(0, len(LABELS))
BOUNDARY_COLUMNS = slice(LABEL_COLUMNS.stop, LABEL_COLUMNS.stop + len(BOUNDARIES))


def get_memory_type(label: str) -> MemoryType:
    return MemoryType.PREFERENCE if label == "instruction" else MemoryType(label)
