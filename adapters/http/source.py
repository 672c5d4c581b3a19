"""The settings that every HTTP backend shares."""

import base64
import os
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, ClassVar, Generic, TypeVar

import httpx
from pydantic import AfterValidator, Field

from adapters.http.client import Client
from adapters.source import SettingsPath, Source, SourceError

T = TypeVar("T")


def _web_address(text: str) -> str:
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL as error:
        raise ValueError("not a URL") from error
    if url.scheme not in ("http", "https") or not url.host:
        raise ValueError("a URL starts with http:// or https:// and names a host")
    if url.userinfo:
        raise ValueError("keep credentials out of the URL: use username and password_env, or token_env")
    if url.query or url.fragment:
        raise ValueError("give the server's base address, with nothing after a ? or #")
    return str(url).rstrip("/")


WebAddress = Annotated[str, AfterValidator(_web_address)]


class HttpSource(Source[T], Generic[T]):
    token_variable: ClassVar[str]
    """The environment variable that holds the token when the settings name no credentials."""
    token_prefix: ClassVar[str] = "Bearer "

    url: WebAddress
    token_env: str = ""
    username: str = ""
    password_env: str = ""
    headers: dict[str, str] = Field(default_factory=dict)
    headers_env: dict[str, str] = Field(default_factory=dict)
    """Header name to the environment variable that holds its value."""
    ca_file: SettingsPath | None = None
    web_url: WebAddress | None = None
    """The backend's web page, for links."""

    def needs_trust(self) -> bool:
        return bool(self._token_env() or self.password_env or self.headers_env)

    def backend_headers(self) -> dict[str, str]:
        """Headers that this backend's own settings call for, such as a tenant."""
        return {}

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Client]:
        secret_headers, secrets = self._credentials()
        headers = {**self.backend_headers(), **self.headers, **secret_headers}
        if odd := [name for name, value in headers.items() if not _fits_header(name + value)]:
            raise SourceError(f"the header {odd[0]} holds a line break or a character outside ASCII")
        async with httpx.AsyncClient(headers=headers, verify=self._certificates(), timeout=None) as session:
            yield Client(session, self.url, self.timeout, secrets, self._login_advice())

    def _token_env(self) -> str:
        by_default = not self.username and os.environ.get(self.token_variable)
        return self.token_env or (self.token_variable if by_default else "")

    def _credentials(self) -> tuple[dict[str, str], list[str]]:
        headers = {name: _secret(variable) for name, variable in self.headers_env.items()}
        secrets = list(headers.values())
        if variable := self._token_env():
            secrets.append(token := _secret(variable))
            headers["Authorization"] = self.token_prefix + token
        elif self.username:
            password = _secret(self.password_env) if self.password_env else ""
            login = base64.b64encode(f"{self.username}:{password}".encode()).decode()
            secrets += [login, password]
            headers["Authorization"] = f"Basic {login}"
        return headers, [secret for secret in secrets if secret]

    def _login_advice(self) -> str:
        if variable := self._token_env() or self.password_env:
            return f"check the credentials in {variable} and their rights"
        return f"put a token in {self.token_variable}, or set username and password_env"

    def _certificates(self) -> ssl.SSLContext:
        if self.url.startswith("http://"):
            # Loading the public authorities takes longer than a query. This context trusts nobody.
            return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            return (
                ssl.create_default_context(cafile=self.ca_file)
                if self.ca_file
                else httpx.create_ssl_context()
            )
        except OSError as error:
            raise SourceError(f"cannot load the certificates in {self.ca_file}: {error.strerror}") from error


def _secret(variable: str) -> str:
    if value := os.environ.get(variable, "").strip():
        return value
    raise SourceError(f"the environment variable {variable} is not set; export it")


def _fits_header(text: str) -> bool:
    return text.isascii() and text.isprintable()
