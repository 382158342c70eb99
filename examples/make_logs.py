"""Writes the samples in examples/logs: a made-up working day of a shop's assistants, in five formats.

python examples/make_logs.py
"""

import gzip
import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from random import Random
from typing import Any

Json = dict[str, Any]

MORNING = datetime(2026, 3, 9, 8, tzinfo=UTC).timestamp()
HOURS = 10
TEAMS = ["support", "support", "search", "billing"]
TALKS = [
    ("Where is my order?", "Your parcel left the depot this morning and should reach you on Thursday."),
    ("Can I return opened tea?", "Yes, within thirty days. Print the label from your account and drop it off."),
    ("Which kettle is quietest?", "The steel one with the double wall is the quietest that we stock."),
    ("Why was I charged twice?", "One of the two is a hold, which your bank releases within three days."),
]
FINISHES = {
    "chat": {"stop": "stop", "length": "length", "tool": "tool_calls", "filter": "content_filter"},
    "anthropic": {"stop": "end_turn", "length": "max_tokens", "tool": "tool_use", "filter": "refusal"},
    "gemini": {"stop": "STOP", "length": "MAX_TOKENS", "tool": "STOP", "filter": "SAFETY"},
}
ARGUMENTS = {"order": "A-1042"}


@dataclass
class Call:
    id: str
    model: str
    time: float
    team: str
    question: str
    answer: str
    ending: str
    tokens_in: int
    tokens_out: int
    cached: int
    first_token: float
    duration: float

    @property
    def when(self) -> str:
        return datetime.fromtimestamp(self.time, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")

    @property
    def messages(self) -> list[Json]:
        return [{"role": "user", "content": self.question}]

    @property
    def pieces(self) -> list[str]:
        words = self.answer.split(" ")
        return [" ".join(words[at : at + 4]) + " " for at in range(0, len(words), 4)]


def calls(seed: str, count: int, models: dict[str, float], **trouble: float) -> Iterator[Call]:
    """`models` gives each one's tokens a second. In the afternoon, the first begins to hit its token limit."""
    random = Random(seed)
    for number, hour in enumerate(sorted(random.triangular(0, HOURS) for _ in range(count))):
        model = random.choice(list(models))
        length = 45 if hour > 6 and model == next(iter(models)) else 3
        weights = {"stop": 70, "tool": 20, "length": length, "filter": 1.5, **trouble}
        ending = random.choices(list(weights), list(weights.values()))[0]
        tokens_in, tokens_out = random.randint(300, 4000), 512 if ending == "length" else random.randint(30, 400)
        first_token = round(random.lognormvariate(-0.8, 0.4), 3)
        yield Call(
            f"{seed}-{number:04}",
            model,
            round(MORNING + hour * 3600, 3),
            random.choice(TEAMS),
            *random.choice(TALKS),
            ending,
            tokens_in,
            tokens_out,
            random.choice([0, tokens_in // 2, tokens_in - 100]),
            first_token,
            round(first_token + tokens_out / models[model] * random.uniform(0.8, 1.3), 3),
        )


def chat_response(call: Call) -> Json:
    message: Json = {"role": "assistant", "content": call.answer}
    if call.ending == "tool":
        function = {"name": "find_order", "arguments": json.dumps(ARGUMENTS)}
        message["tool_calls"] = [{"id": f"call_{call.id}", "type": "function", "function": function}]
    return {
        "id": f"chatcmpl-{call.id}",
        "object": "chat.completion",
        "created": int(call.time),
        "model": call.model,
        "choices": [{"index": 0, "message": message, "finish_reason": FINISHES["chat"].get(call.ending, "stop")}],
        "usage": {
            "prompt_tokens": call.tokens_in,
            "completion_tokens": call.tokens_out,
            "total_tokens": call.tokens_in + call.tokens_out,
            "prompt_tokens_details": {"cached_tokens": call.cached},
        },
    }


def anthropic_events(call: Call) -> Iterator[Json]:
    usage = {"input_tokens": call.tokens_in - call.cached, "cache_read_input_tokens": call.cached, "output_tokens": 1}
    message = {"id": f"msg_{call.id}", "type": "message", "role": "assistant", "model": call.model, "content": []}
    yield {"type": "message_start", "message": message | {"usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}
    for text in call.pieces:
        yield {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}}
    if call.ending == "error":
        yield {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    if call.ending in ("cut", "error"):
        return
    yield {"type": "content_block_stop", "index": 0}
    if call.ending == "tool":
        block = {"type": "tool_use", "id": f"toolu_{call.id}", "name": "find_order", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(ARGUMENTS)}
        yield {"type": "content_block_start", "index": 1, "content_block": block}
        yield {"type": "content_block_delta", "index": 1, "delta": delta}
        yield {"type": "content_block_stop", "index": 1}
    finish = {"stop_reason": FINISHES["anthropic"][call.ending], "stop_sequence": None}
    yield {"type": "message_delta", "delta": finish, "usage": {"output_tokens": call.tokens_out}}
    yield {"type": "message_stop"}


def gemini_sse(call: Call) -> str:
    parts: list[Json] = [{"text": text} for text in call.pieces]
    if call.ending == "tool":
        parts.append({"functionCall": {"name": "find_order", "args": ARGUMENTS}})
    head = {"modelVersion": call.model, "responseId": call.id}
    chunks: list[Json] = [{"candidates": [{"content": {"role": "model", "parts": [part]}}], **head} for part in parts]
    if call.ending != "cut":
        chunks[-1]["candidates"][0]["finishReason"] = FINISHES["gemini"][call.ending]
        chunks[-1]["usageMetadata"] = {"promptTokenCount": call.tokens_in, "candidatesTokenCount": call.tokens_out}
    return "".join(f"data: {json.dumps(chunk)}\r\n\r\n" for chunk in chunks)


def litellm(call: Call) -> Json:
    failed = call.ending == "error"
    return {
        "id": f"chatcmpl-{call.id}",
        "call_type": "acompletion",
        "stream": True,
        "status": "failure" if failed else "success",
        "custom_llm_provider": "openai",
        "startTime": call.time,
        "completionStartTime": round(call.time + (call.duration if failed else call.first_token), 3),
        "endTime": round(call.time + call.duration, 3),
        "model": call.model,
        "metadata": {"user_api_key_team_alias": call.team},
        "messages": call.messages,
        "model_parameters": {"stream": True, "max_tokens": 512},
        "response": {} if failed else chat_response(call),
        "error_information": {"error_class": "RateLimitError", "error_message": "Rate limit reached"} if failed else {},
    }


def bedrock(call: Call) -> Json:
    events = list(anthropic_events(call))
    if events[-1]["type"] == "message_stop":
        latency = {"firstByteLatency": int(call.first_token * 1000), "invocationLatency": int(call.duration * 1000)}
        events[-1]["amazon-bedrock-invocationMetrics"] = latency
    request = {"anthropic_version": "bedrock-2023-05-31", "max_tokens": 512, "messages": call.messages}
    return {
        "schemaType": "ModelInvocationLog",
        "schemaVersion": "1.0",
        "timestamp": call.when,
        "region": "eu-west-1",
        "requestId": call.id,
        "operation": "InvokeModelWithResponseStream",
        "modelId": f"anthropic.{call.model}",
        "requestMetadata": {"team": call.team},
        "input": {"inputContentType": "application/json", "inputBodyJson": request},
        "output": {"outputContentType": "application/json", "outputBodyJson": events},
    }


def application(call: Call) -> Json:
    request = {"contents": [{"role": "user", "parts": [{"text": call.question}]}]}
    entry = {"id": call.id, "time": call.when, "model": call.model, "labels": {"team": call.team}}
    return entry | {"request": request, "response": gemini_sse(call)}


def batch_result(call: Call) -> Json:
    response = {"status_code": 200, "request_id": f"req_{call.id}", "body": chat_response(call)}
    return {"id": f"batch_req_{call.id}", "custom_id": call.id, "response": response, "error": None}


def har_entry(call: Call) -> Json:
    request = {"model": call.model, "max_tokens": 512, "stream": True, "messages": call.messages}
    sse = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in anthropic_events(call))
    return {
        "startedDateTime": call.when,
        "time": round(call.duration * 1000),
        "request": {
            "method": "POST",
            "url": "https://api.anthropic.com/v1/messages",
            "headers": [{"name": "x-api-key", "value": "not-a-real-key-0000"}],
            "postData": {"mimeType": "application/json", "text": json.dumps(request)},
        },
        "response": {"status": 200, "headers": [], "content": {"mimeType": "text/event-stream", "text": sse}},
    }


def write(folder: Path) -> None:
    logs = {
        "litellm": map(litellm, calls("gw", 260, {"gpt-5-mini": 110, "gpt-5": 60}, error=2)),
        "bedrock": map(bedrock, calls("br", 160, {"claude-sonnet-4-5": 55, "claude-haiku-4-5": 120}, cut=2, error=2)),
        "application": map(application, calls("app", 140, {"gemini-2.5-flash": 150}, cut=4)),
        "openai-batch": map(batch_result, calls("batch", 30, {"gpt-5": 60})),
    }
    for name, entries in logs.items():
        lines = "".join(json.dumps(entry) + "\n" for entry in entries)
        (folder / f"{name}.jsonl.gz").write_bytes(gzip.compress(lines.encode(), mtime=0))
    entries = [har_entry(call) for call in calls("web", 3, {"claude-sonnet-4-5": 55})]
    har = {"log": {"version": "1.2", "creator": {"name": "make_logs.py", "version": "1"}, "entries": entries}}
    (folder / "browser.har").write_text(json.dumps(har, indent=1) + "\n")


if __name__ == "__main__":
    write(Path(__file__).parent / "logs")
