"""The connection to a language model."""

import os
from abc import ABC, abstractmethod
from typing import Any

from lettucedetect import checks
from lettucedetect.schema import Json

_NO_KEY = "EMPTY"


class LLMClient(ABC):
    """Subclass this to use another provider."""

    @property
    def endpoint(self) -> str:
        """Tells this client's replies from other clients' in the cache."""
        return f"{type(self).__module__}.{type(self).__qualname__}"

    @abstractmethod
    def complete(self, system: str, user: str, model: str, temperature: float, schema: Json) -> str:
        """Return JSON text that follows ``schema``. It is called by keyword, from many threads."""


class OpenAIClient(LLMClient):
    """OpenAI, or any server that speaks its chat completions API.

    Args:
        api_key: By default ``OPENAI_API_KEY``, else a placeholder for servers that need none.
        base_url: By default ``OPENAI_API_BASE``, else the openai package's own default.
        timeout: Seconds to wait for each attempt.
        max_retries: Further attempts, with back-off, after a time-out, a 429 or a 5xx.
    """

    def __init__(
        self,
        api_key: str | None = None,
        base_url: str | None = None,
        timeout: float = 120.0,
        max_retries: int = 2,
    ) -> None:
        openai = checks.extra("openai", "llm")
        self._client = openai.OpenAI(
            api_key=(api_key or os.environ.get("OPENAI_API_KEY") or _NO_KEY).strip(),
            base_url=base_url or os.environ.get("OPENAI_API_BASE") or None,
            timeout=timeout,
            max_retries=max_retries,
        )

    @property
    def endpoint(self) -> str:
        url = self._client.base_url
        return f"{url.scheme}://{url.netloc.decode()}{url.path}"  # Without any password or query.

    def complete(self, system: str, user: str, model: str, temperature: float, schema: Json) -> str:
        try:
            reply = self._client.chat.completions.create(
                model=model,
                temperature=temperature,
                messages=[{"role": "system", "content": system}, {"role": "user", "content": user}],
                response_format={
                    "type": "json_schema",
                    "json_schema": {"name": "reply", "strict": True, "schema": schema},
                },
            )
        except Exception as error:
            cause = f"{type(error).__name__} from {self.endpoint}: {error}"
        else:
            choices = getattr(reply, "choices", None)
            return (choices[0].message.content or "") if choices else ""
        # Servers echo keys in their errors. Raising out here also keeps the original off the traceback.
        key = self._client.api_key
        raise RuntimeError((cause if key == _NO_KEY else cause.replace(key, "[key]"))[:500])


def make_llm_client(provider: str, **kwargs: Any) -> LLMClient:
    if provider != "openai":
        raise ValueError(
            f"provider {provider!r} is not provided: use 'openai', with base_url for any compatible server, "
            "or pass your own LLMClient as client"
        )
    return OpenAIClient(**kwargs)
