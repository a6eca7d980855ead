"""Changes one value inside JSON Lines. Changing bytes seldom gives JSON of another shape."""

import json
import random
from collections.abc import Iterator
from typing import Any

_ODD: tuple[object, ...] = (
    *(None, True, False, 0, -1, 1 << 31, 1 << 70, 10**400, 0.5, 1e308, -1e308, float("inf")),
    *("", "\0", "\ud800", "{", [], [[]], [None], [{}], {}, {"": {}}),
)


def _places(holder: Any) -> Iterator[tuple[Any, Any]]:
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _places(holder[key])


def reshaped(data: bytes, chance: random.Random) -> bytes | None:
    """None if it is not JSON Lines."""
    try:
        documents = [json.loads(line) for line in data.split(b"\n")]
        places = list(_places(documents))
        (holder, key), (other, other_key) = chance.choices(places, k=2)
        value = json.loads(json.dumps(chance.choice((chance.choice(_ODD), other[other_key]))))
        if (way := chance.randrange(4)) == 0:
            del holder[key]
        elif way == 1 and isinstance(holder, list):
            holder.insert(key, value)
        else:
            holder[str(other_key) if way == 1 else key] = value
        return "\n".join(map(json.dumps, documents)).encode()
    except (ValueError, RecursionError):
        return None
