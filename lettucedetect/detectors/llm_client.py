"""The connection to a language model."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from lettucedetect import checks
from lettucedetect.detectors.judge.patience import Patience
from lettucedetect.messages import read_message
from lettucedetect.schema import Json

_NO_KEY, _OPENAI = "EMPTY", "https://api.openai.com/v1"
_AT_LEAST_A_TOKEN = re.compile(r"[\u2e80-\u9fff]{1,3}|\d{1,3}|[^\W\d_\u2e80-\u9fff]+")
_LEAST_COUNT = 64  # A server that reports fewer tokens than this is not counting them.


class LLMClient(ABC):
    """Subclass this to use another provider."""

    @property
    def endpoint(self) -> str:
        """Tells this client's replies from other clients' in the cache."""
        return f"{type(self).__module__}.{type(self).__qualname__}"

    @abstractmethod
    def complete(self, system: str, user: str, model: str, temperature: float | None, schema: Json) -> str:
        """Return JSON text that follows ``schema``. It is called by keyword, from many threads."""


class NowhereToSend(ValueError):
    """No request can be made, so a call stops at once."""


class OpenAIClient(LLMClient):
    """OpenAI, or any server that speaks its chat completions API.

    Args:
        api_key: By default ``OPENAI_API_KEY``. A server at ``base_url`` may need none.
        base_url: By default ``OPENAI_API_BASE``, else ``OPENAI_BASE_URL``, else OpenAI. Its query is kept.
        timeout: Seconds to wait for each attempt, not counting its wait behind our other requests.
        max_retries: Further attempts, with back-off, after a time-out, a 429 or a 5xx.
        default_headers: Sent with every request.
    """

    def __init__(
        self,
        api_key: str | None = None,
        base_url: str | None = None,
        timeout: float = 120.0,
        max_retries: int = 2,
        *,
        default_headers: Mapping[str, str] | None = None,
    ) -> None:
        openai = checks.extra("openai", "llm")
        key = (api_key or os.environ.get("OPENAI_API_KEY") or "").strip()
        url = urlsplit(
            str(base_url or os.environ.get("OPENAI_API_BASE") or os.environ.get("OPENAI_BASE_URL") or "")
        )
        query, headers = dict(parse_qsl(url.query)), dict(default_headers or {})
        if key and "api-version" in query:  # Azure
            headers.setdefault("api-key", key)
        self._has_address, self._secrets = (
            bool(key or url.geturl()),
            [s for s in (key, *headers.values()) if len(s) > 5],
        )
        self._client = openai.OpenAI(
            api_key=key or _NO_KEY,
            base_url=url._replace(query="").geturl().removesuffix("/chat/completions") or _OPENAI,
            timeout=timeout,
            max_retries=max_retries,
            default_headers=headers,
            default_query=query,
        )
        is_timed = isinstance(timeout, int | float)
        self._patiently: Callable[..., object] = (
            Patience(timeout, max_retries + 1, openai.APITimeoutError)
            if is_timed
            else lambda send: send(timeout)
        )

    @property
    def endpoint(self) -> str:
        url = self._client.base_url
        return f"{url.scheme}://{url.netloc.decode()}{url.path}"  # Without any password or query.

    def complete(self, system: str, user: str, model: str, temperature: float | None, schema: Json) -> str:
        if not self._has_address:
            raise NowhereToSend(
                "nothing was sent: set OPENAI_API_KEY for OpenAI, or name your server with base_url=..."
            )
        shape = {"type": "json_schema", "json_schema": {"name": "reply", "strict": True, "schema": schema}}
        options = {"model": model, "response_format": shape} | (
            {} if temperature is None else {"temperature": temperature}
        )
        try:
            reply = self._send(system, user, options)
            if self._was_cut(read := _tokens_read(reply), system, user, options):
                raise ValueError(
                    f"it read only {read:,} tokens of the prompt; raise its context length (for Ollama, "
                    "OLLAMA_CONTEXT_LENGTH or num_ctx)"
                )
        except Exception as error:
            said = getattr(getattr(error, "response", None), "text", "")
            status = f"status {error.status_code}, " if hasattr(error, "status_code") else ""
            reason = " ".join((said or str(error)).split())
            cause = f"{type(error).__name__} from {self.endpoint}: {status}{reason}"
        else:
            choices = getattr(reply, "choices", None)
            if not choices or choices[0].finish_reason == "length":  # That is a draft at best.
                return ""
            return _reply_text(choices[0].message)
        # Servers echo keys in their errors. Raising out here also keeps the original off the traceback.
        for secret in self._secrets:
            cause = cause.replace(secret, "[key]")
        advice = "; temperature=None leaves it out" * ("temperature" in cause and temperature is not None)
        raise RuntimeError(cause[:2000] + advice)

    def _send(self, system: str, user: str, options: Json) -> Any:
        messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
        create = self._client.chat.completions.create
        reply = self._patiently(lambda seconds: create(messages=messages, timeout=seconds, **options))
        if not getattr(reply, "choices", None) and (refusal := getattr(reply, "error", None)):
            raise ValueError(refusal)  # Some gateways send a refusal with status 200.
        return reply

    def _was_cut(self, read: int, system: str, user: str, options: Json) -> bool:
        """Some servers cut a prompt to their context length and answer anyway. Only their count shows it."""
        if read < _LEAST_COUNT:
            return False
        if read < 0.8 * len(_AT_LEAST_A_TOKEN.findall(f"{system} {user}")):
            return True
        # Context lengths are multiples of 1,024. So near one, see whether a longer prompt counts for more.
        is_near = read > 512 and abs((read + 512) % 1024 - 512) <= 4
        return is_near and _tokens_read(self._send(system, user + "\n." * 40, options)) < read + 10


def _reply_text(message: object) -> str:
    """Some servers send the content as parts, of which the thinking is left out."""
    *_, reply = read_message({"role": "assistant", "content": getattr(message, "content", None)}, 0)
    return reply.text


def _tokens_read(reply: object) -> int:
    count = getattr(getattr(reply, "usage", None), "prompt_tokens", 0)
    return count if isinstance(count, int) else 0


def make_llm_client(provider: str, **kwargs: Any) -> LLMClient:
    if provider != "openai":
        raise ValueError(
            f"provider {provider!r} is not provided: use 'openai', with base_url for any compatible server, "
            "or pass your own LLMClient as client"
        )
    return OpenAIClient(**kwargs)
