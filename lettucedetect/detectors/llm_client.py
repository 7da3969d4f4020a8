"""The connection to a language model."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from lettucedetect import checks
from lettucedetect.detectors.judge.patience import Patience
from lettucedetect.detectors.judge.sending import watch_request
from lettucedetect.messages import read_message
from lettucedetect.wording import option

_NO_KEY, _OPENAI = "EMPTY", "https://api.openai.com/v1"
_AT_LEAST_A_TOKEN = re.compile(r"[\u2e80-\u9fff]{1,3}|\d{1,3}|[^\W\d_\u2e80-\u9fff]+")
_LEAST_COUNT = 64  # A server that reports fewer tokens than this is not counting them.


class LLMClient(ABC):
    """Subclass this to use another provider."""

    @property
    def endpoint(self) -> str:
        """A name that tells this client's replies from other clients' in the cache."""
        return f"{type(self).__module__}.{type(self).__qualname__}"

    @abstractmethod
    def complete(
        self, system: str, user: str, model: str, temperature: float | None, schema: dict[str, Any]
    ) -> str:
        """Return the model's reply as JSON text. This is called by keyword, from many threads.

        Args:
            system: The system prompt.
            user: The question.
            model: The model's name at the provider.
            temperature: The sampling temperature, or None to leave it out.
            schema: The JSON schema that the reply must follow.
        """


class NowhereToSend(ValueError):
    """No request can be made, so a call stops at once."""


class OpenAIClient(LLMClient):
    """OpenAI, or any server that speaks its chat completions API.

    Args:
        api_key: By default ``OPENAI_API_KEY``. It never reaches an error, a log or the cache. A server at
            ``base_url`` may need none. With neither a key nor an address, a call raises a ValueError.
        base_url: By default ``OPENAI_API_BASE``, else ``OPENAI_BASE_URL``, else OpenAI. Its query is kept.
        timeout: Seconds to wait for each attempt, not counting its wait behind our other requests. Waiting
            requests fail when the server has answered nobody for ``timeout * (max_retries + 2)``.
        max_retries: Further attempts, with back-off, after a time-out, a 429 or a 5xx. A request that times
            out while later ones are answered gets one more round of attempts.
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
        address = base_url or os.environ.get("OPENAI_API_BASE") or os.environ.get("OPENAI_BASE_URL") or ""
        url = urlsplit(str(address))
        query, headers = dict(parse_qsl(url.query)), dict(default_headers or {})
        if key and "api-version" in query:  # Azure takes the key in a header of its own.
            headers.setdefault("api-key", key)
        self._has_address = bool(key or url.geturl())
        self._secrets = [secret for secret in (key, *headers.values()) if len(secret) > 5]
        attempts = checks.whole_number("max_retries", max_retries) + 1
        self._client = openai.OpenAI(
            api_key=key or _NO_KEY,
            base_url=url._replace(query="").geturl().removesuffix("/chat/completions") or _OPENAI,
            timeout=timeout,
            max_retries=max_retries,
            default_headers=headers,
            default_query=query,
            http_client=openai.DefaultHttpxClient(event_hooks={"request": [watch_request]}),
        )
        seconds = timeout if isinstance(timeout, int | float) else None  # It can be httpx's Timeout, or None.
        self._patiently = Patience(seconds, attempts, openai.APITimeoutError)

    @property
    def endpoint(self) -> str:
        """The server's address, without any password or query."""
        url = self._client.base_url
        return f"{url.scheme}://{url.netloc.decode()}{url.path}"

    def complete(
        self, system: str, user: str, model: str, temperature: float | None, schema: dict[str, Any]
    ) -> str:
        """Return the model's reply, which is empty if it was refused or cut off.

        Args:
            system: The system prompt.
            user: The question.
            model: The model's name at the server.
            temperature: The sampling temperature, or None to leave it out.
            schema: The JSON schema that the reply must follow.
        """
        if not self._has_address:
            advice = f"set OPENAI_API_KEY for OpenAI, or name your server with {option('base_url=...')}"
            raise NowhereToSend(f"nothing was sent: {advice}")
        shape = {"type": "json_schema", "json_schema": {"name": "reply", "strict": True, "schema": schema}}
        options: dict[str, Any] = {"model": model, "response_format": shape}
        if temperature is not None:
            options["temperature"] = temperature
        try:
            reply = self._send(system, user, options)
            read = _tokens_read(reply)
            if self._was_cut(read, system, user, options):
                raise ValueError(
                    f"it read only {read:,} tokens of the prompt; raise its context length (for Ollama, "
                    "OLLAMA_CONTEXT_LENGTH or num_ctx)"
                )
        except Exception as error:
            cause = self._cause_of(error)
        else:
            return _reply_text(reply)
        if "temperature" in cause and temperature is not None:
            cause += f"; {option('temperature=None', '--temperature none')} leaves it out"
        # Raising outside the except block keeps the original, which may hold the key, off the traceback.
        raise RuntimeError(cause)

    def _cause_of(self, error: Exception) -> str:
        """Describe a failed request in the server's words, without the keys that servers echo."""
        body = getattr(getattr(error, "response", None), "text", "")
        status = f"status {error.status_code}, " if hasattr(error, "status_code") else ""
        reason = " ".join((body or str(error)).split())
        cause = f"{type(error).__name__} from {self.endpoint}: {status}{reason}"
        for secret in self._secrets:
            cause = cause.replace(secret, "[key]")
        return cause[:2000]

    def _send(self, system: str, user: str, options: dict[str, Any]) -> Any:
        messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]

        def send(seconds: float | None) -> Any:
            timeout = self._client.timeout if seconds is None else seconds
            return self._client.chat.completions.create(messages=messages, timeout=timeout, **options)

        reply = self._patiently(send)
        if not getattr(reply, "choices", None) and (refusal := getattr(reply, "error", None)):
            raise ValueError(refusal)  # Some gateways send a refusal with status 200.
        return reply

    def _was_cut(self, read: int, system: str, user: str, options: dict[str, Any]) -> bool:
        """Some servers cut a prompt to their context length and answer anyway. Only their count shows it."""
        if read < _LEAST_COUNT:
            return False
        if read < 0.8 * len(_AT_LEAST_A_TOKEN.findall(f"{system} {user}")):
            return True
        # Context lengths are multiples of 1,024. So near one, see whether a longer prompt counts for more.
        is_near = read > 512 and abs((read + 512) % 1024 - 512) <= 4
        return is_near and _tokens_read(self._send(system, user + "\n." * 40, options)) < read + 10


def _reply_text(reply: object) -> str:
    choices = getattr(reply, "choices", None)
    if not choices or choices[0].finish_reason == "length":  # That is a draft at best.
        return ""
    # Some servers send the content as parts, of which the thinking is left out.
    *_, message = read_message(
        {"role": "assistant", "content": getattr(choices[0].message, "content", "")}, 0
    )
    return message.text


def _tokens_read(reply: object) -> int:
    count = getattr(getattr(reply, "usage", None), "prompt_tokens", 0)
    return count if isinstance(count, int) else 0


def make_llm_client(provider: str, **kwargs: Any) -> LLMClient:
    """Build the client for a provider.

    Args:
        provider: Only ``"openai"``, which covers any compatible server.
        **kwargs: The arguments of `OpenAIClient`.
    """
    if provider != "openai":
        raise ValueError(
            f"provider {provider!r} is not provided: use 'openai', with base_url for any compatible server, "
            "or pass your own LLMClient as client"
        )
    return OpenAIClient(**kwargs)
