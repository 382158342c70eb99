"""Bodies with one value changed, dropped or added."""

import json

ODD_VALUES = [
    None,
    True,
    0,
    -1,
    1.5,
    10**30,
    "",
    "text",
    "data:",
    "é\x00",
    [],
    [None],
    [[]],
    ["a"],
    [{}],
    {},
    {"a": 1},
    {"type": []},
]


def nodes(value, path=""):
    """Each object and list, with its path."""
    if isinstance(value, dict | list):
        yield value, path
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from nodes(inner, f"{path}[{key}]" if isinstance(key, int) else f"{path}.{key}".removeprefix("."))


def mutated(body, random):
    body = json.loads(json.dumps(body))
    containers = [node for node, _ in nodes(body) if node]
    for _ in range(random.choice((1, 1, 2))):
        node = random.choice(containers)
        if not node:
            continue
        key = random.choice(list(node) if isinstance(node, dict) else range(len(node)))
        roll = random.random()
        if roll < 0.2:
            del node[key]
        else:
            node[key] = json.loads(json.dumps(random.choice(ODD_VALUES if roll < 0.85 else containers)))
    return body
