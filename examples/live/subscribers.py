"""Four official SDKs, unchanged but for their base URL: `http://127.0.0.1:8481/streams/KEY`.

`serve` reads neither the model nor the prompt, but the SDKs insist on them.
"""

from collections.abc import AsyncIterator

from anthropic import AsyncAnthropic
from google import genai
from openai import AsyncOpenAI


async def chat(base_url: str, token: str) -> AsyncIterator[str]:
    async with AsyncOpenAI(base_url=base_url, api_key=token) as client:
        async for chunk in await client.chat.completions.create(model="any", messages=[], stream=True):
            for choice in chunk.choices:
                yield choice.delta.content or ""


async def responses(base_url: str, token: str) -> AsyncIterator[str]:
    async with (
        AsyncOpenAI(base_url=base_url, api_key=token) as client,
        client.responses.stream(model="any", input="") as stream,
    ):
        async for event in stream:
            if event.type == "response.output_text.delta":
                yield event.delta
        await stream.get_final_response()  # raises unless the response completed


async def anthropic(base_url: str, token: str) -> AsyncIterator[str]:
    async with (
        AsyncAnthropic(base_url=base_url, api_key=token) as client,
        client.messages.stream(model="any", messages=[], max_tokens=1) as stream,
    ):
        async for text in stream.text_stream:
            yield text


async def gemini(base_url: str, token: str) -> AsyncIterator[str]:
    client = genai.Client(api_key=token, vertexai=False, http_options={"base_url": base_url})
    async with client.aio as google:
        async for chunk in await google.models.generate_content_stream(model="any", contents="any"):
            yield chunk.text or ""


SUBSCRIBERS = {"OpenAI Chat": chat, "OpenAI Responses": responses, "Anthropic": anthropic, "Gemini": gemini}
