import orjson


def chat_stream(text, finish="stop"):
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1790000000, "model": "small"}
    choices = [
        {"index": 0, "delta": {"role": "assistant", "content": text}, "finish_reason": None},
        {"index": 0, "delta": {}, "finish_reason": finish},
    ]
    events = [orjson.dumps({**head, "choices": [choice]}) for choice in choices]
    return b"".join(b"data: %b\n\n" % data for data in [*events, b"[DONE]"])
