"""Calls a server through OpenAI's Python client, and prints what it got as JSON, as goclient does.

python client.py URL KEY RECORDING
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import openai
import pydantic


class Place(pydantic.BaseModel):
    city: Literal["Oslo"]


def question(tokens: int, **more: Any) -> dict[str, Any]:
    messages = [{"role": "user", "content": "Hello"}]
    return {"model": "decoder", "messages": messages, "max_completion_tokens": tokens, "temperature": 0, **more}


def refusal(call: Callable[[], object]) -> list[object]:
    try:
        call()
    except openai.APIStatusError as error:
        return [error.status_code, error.code, error.param or ""]
    raise AssertionError("the request was answered")


def chat(client: openai.OpenAI) -> dict[str, object]:
    asked = question(8, logprobs=True, top_logprobs=2, n=2)
    whole: Any = client.chat.completions.create(**asked)
    choice = whole.choices[1]
    stream: Any = client.chat.completions.create(**asked, stream=True, stream_options={"include_usage": True})
    chunks = list(stream)
    parts = [part for chunk in chunks for part in chunk.choices if part.index == 1]
    parsed = client.chat.completions.parse(**question(100), response_format=Place).choices[0].message.parsed
    assert parsed is not None
    return {
        "chat": [
            choice.message.content,
            choice.finish_reason,
            whole.usage.completion_tokens,
            len(choice.logprobs.content),
        ],
        "streamed": [
            "".join(part.delta.content or "" for part in parts),
            parts[-1].finish_reason,
            chunks[-1].usage.completion_tokens,
            sum(len(part.logprobs.content) for part in parts if part.logprobs),
        ],
        "schema": parsed.model_dump(),
    }


def call_tools(client: openai.OpenAI) -> dict[str, object]:
    asked = question(200, tools=[openai.pydantic_function_tool(Place, name="weather")])
    with client.chat.completions.stream(**asked, tool_choice="required") as stream:
        choice: Any = stream.get_final_completion().choices[0]
    call = choice.message.tool_calls[0]
    asked["messages"] += [choice.message, {"role": "tool", "tool_call_id": call.id, "content": "Rain"}]
    asked["max_completion_tokens"] = 1
    return {
        "tool": [call.function.name, json.loads(call.function.arguments), choice.finish_reason],
        "after the tool": client.chat.completions.create(**asked).choices[0].message.role,
    }


def others(client: openai.OpenAI, recording: Path) -> dict[str, object]:
    return {
        "completion": client.completions.create(model="decoder", prompt="Hello").choices[0].text,
        # The client asks for base64.
        "embedding": client.embeddings.create(model="embedder", input=["", "a"]).data[1].embedding,
        "transcript": client.audio.transcriptions.create(model="speech", file=recording).text,
        "models": [model.id for model in client.models.list()],
        "no model": refusal(lambda: client.models.retrieve("some/other")),
        "wrong key": refusal(client.with_options(api_key="wrong").models.list),
    }


def main() -> None:
    client = openai.OpenAI(base_url=sys.argv[1], api_key=sys.argv[2], max_retries=0)
    print(json.dumps(chat(client) | call_tools(client) | others(client, Path(sys.argv[3]))))


if __name__ == "__main__":
    main()
