"""Responses as raw records, and the check that their output is that of the library, exactly once."""

import json
import random
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

from benchmarks.traffic import generate
from wireshift import StreamTranslator
from wireshift.schemas.protocols import CHAT, PROTOCOLS

TIME = 1_790_000_000_000


@dataclass
class Response:
    key: str
    source: str
    data: bytes
    cuts: list[int]

    @classmethod
    def cut(cls, key, source, data, chance, mean=200):
        count = min(len(data) - 1, max(2, len(data) // mean)) if data else 0
        return cls(key, source, data, sorted(chance.sample(range(1, len(data)), count)))

    @property
    def records(self):
        """As `(key, value, headers)`, the closing one included."""
        values = [*(self.data[start:stop] for start, stop in pairwise([0, *self.cuts, len(self.data)])), None]
        return [(self.key, value, {"seq": seq, "time": TIME + seq}) for seq, value in enumerate(values)]

    def converted(self, target, **options):
        stream = StreamTranslator(self.source, target, key=self.key, created=TIME // 1000, **options)
        return stream.feed(self.data) + stream.close()


def chat_stream(texts, finish="stop", done=True, model="gpt-test"):
    def event(delta, reason=None):
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        chunk = {
            "id": "chatcmpl-1",
            "object": "chat.completion.chunk",
            "created": 1,
            "model": model,
            "choices": [choice],
        }
        return f"data: {json.dumps(chunk)}\n\n".encode()

    ending = (event({}, finish) if finish else b"") + (b"data: [DONE]\n\n" if done else b"")
    return b"".join(event({"content": text}) for text in texts) + ending


def responses(count, sources=(CHAT,), seed=0):
    chance = random.Random(seed)
    made = []
    for number, generated in enumerate(generate(count, seed=seed)):
        source = sources[number % len(sources)]
        stream = StreamTranslator(CHAT, source)
        data = stream.feed(b"".join(generated.events)) + stream.close()
        made.append(Response.cut(f"r{seed}-{number}", source, data, chance))
    return made


def interleaved(responses, seed=0):
    """`(source, record)` in a random order that keeps each response's own."""
    records = {response.key: iter(response.records) for response in responses}
    turns = [response for response in responses for _ in range(len(response.cuts) + 2)]
    random.Random(seed).shuffle(turns)
    return [(response.source, next(records[response.key])) for response in turns]


class Published:
    """What a reader of the output sees. Records are added as `(key, value, headers)`, in each partition's order."""

    def __init__(self):
        self.converted = defaultdict(list)
        self.summaries = defaultdict(list)
        self.errors = defaultdict(list)

    def add(self, target, key, value, headers):
        key = None if key is None else key.decode(errors="backslashreplace")
        if target in ("summaries", "errors"):
            getattr(self, target)[key].append(json.loads(value))
        else:
            self.converted[target, key].append((value, dict(headers)))

    def stream(self, key, target):
        """Its bytes, if its records are numbered without a gap and the last alone is marked as the end."""
        records = self.converted[target, key]
        assert [int(headers["seq"]) for _, headers in records] == list(range(len(records))), (key, target)
        assert ["end" in headers for _, headers in records] == [False] * (len(records) - 1) + [True], (key, target)
        assert len({headers["origin"] for _, headers in records}) == 1, (key, target)
        return b"".join(value for value, _ in records)

    def summary(self, key):
        assert len(self.summaries[key]) == 1, (key, self.summaries[key])
        return self.summaries[key][0]

    def codes(self, key, severity="fatal"):
        return {error["code"] for error in self.errors[key] if error["severity"] == severity}

    def assert_exact(self, responses, targets=PROTOCOLS, **options):
        for response in responses:
            for target in targets:
                assert self.stream(response.key, target) == response.converted(target, **options), (
                    response.key,
                    target,
                )
            assert self.summary(response.key)["source"] == response.source
            errors = [json.dumps(error) for error in self.errors[response.key]]
            assert len(errors) == len(set(errors)), errors

    def assert_failed(self, key, code, targets=PROTOCOLS):
        for target in targets:
            assert code.encode() in self.stream(key, target)[-2000:], (key, target)
        assert self.summary(key)["error_code"] == code
        assert code in self.codes(key)
