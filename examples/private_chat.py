"""Chat with an LLM that never sees personal data: python examples/private_chat.py

It needs the llm extra. OPENAI_API_KEY and OPENAI_BASE_URL say which server to use.
"""

import json
from collections.abc import Iterator
from typing import Any

from openai import OpenAI

from lettucedetect import Redactor, Vault

SYSTEM = "You are a hotel's assistant. Copy placeholders in angle brackets exactly as they are written."
GUEST = {"type": "object", "properties": {"guest": {"type": "string"}}, "required": ["guest"]}
TOOLS = [{"type": "function", "function": {"name": "find_booking", "parameters": GUEST}}]


def find_booking(guest: str) -> dict[str, Any]:
    """Stand in for the hotel's database, which needs the guest's real name."""
    return {"guest": guest, "nights": 2, "passport_number": "X4821937"}


class PrivateChat:
    """One conversation. Its history is in clear and stays here, and the LLM gets a redacted copy."""

    def __init__(self, client: OpenAI, redactor: Redactor, model: str = "gpt-4.1-mini") -> None:
        self.client, self.redactor, self.model = client, redactor, model
        self.vault = Vault()
        self.history: list[dict[str, Any]] = [{"role": "system", "content": SYSTEM}]

    def ask(self, question: str) -> Iterator[str]:
        """Yield the answer as it arrives, with the real values in it."""
        self.history.append({"role": "user", "content": question})
        while True:
            calls: dict[int, dict[str, Any]] = {}
            answer = ""
            for piece in self.vault.restore_stream(self._deltas(calls)):
                answer += piece
                yield piece
            if not calls:
                self.history.append({"role": "assistant", "content": answer})
                return
            tool_calls = self.vault.restore_data({"tool_calls": list(calls.values())}, strict=True)
            self.history.append({"role": "assistant", "content": answer or None, **tool_calls})
            for call in tool_calls["tool_calls"]:
                booking = find_booking(**json.loads(call["function"]["arguments"]))
                self.history.append(
                    {"role": "tool", "tool_call_id": call["id"], "content": json.dumps(booking)}
                )

    def _deltas(self, calls: dict[int, dict[str, Any]]) -> Iterator[str | None]:
        """Send the redacted history, yield the reply's text, and gather its tool calls in ``calls``."""
        messages = self.redactor.redact_data(self.history, vault=self.vault)
        chunks = self.client.chat.completions.create(
            model=self.model, messages=messages, tools=TOOLS, stream=True
        )
        for chunk in chunks:
            for choice in chunk.choices:
                yield choice.delta.content
                for part in choice.delta.tool_calls or []:
                    function = {"name": part.function.name, "arguments": ""}
                    call = calls.setdefault(
                        part.index, {"id": part.id, "type": "function", "function": function}
                    )
                    call["function"]["arguments"] += part.function.arguments or ""


if __name__ == "__main__":
    chat = PrivateChat(OpenAI(), Redactor(rules=True, recall="high"))
    while question := input("\n> "):
        for piece in chat.ask(question):
            print(piece, end="", flush=True)
