"""What an end user thought of an answer."""

from enum import StrEnum


class Thumb(StrEnum):
    UP = "up"
    DOWN = "down"


_WORDS = {
    Thumb.UP: "up thumbsup thumbup true 1 1.0 +1 yes positive like good helpful 👍",
    Thumb.DOWN: "down thumbsdown thumbdown false 0 0.0 -1 -1.0 no negative dislike bad unhelpful 👎",
}
_THUMBS = {word: thumb for thumb, words in _WORDS.items() for word in words.split()}


def parse_thumb(value: object) -> Thumb | None:
    """None for anything else, such as a comment."""
    if not isinstance(value, str | int | float):
        return None
    text = str(value)[:20].lower().replace("_", "").replace(" ", "")
    return _THUMBS.get(text) or _THUMBS.get(text.replace("s-", "s"))
