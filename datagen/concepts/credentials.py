"""Which server gets a key. An experiment file may be a stranger's, so only the user's environment decides that.

The key in `NAME_API_KEY`, or in `NAME`, belongs to the server whose address is in `NAME_BASE_URL`.
"""

import os
import re
from dataclasses import dataclass

import httpx
from pydantic import SecretStr

from datagen.common.errors import UserError

_USUAL_SERVERS = {"OPENAI_API_KEY": "https://api.openai.com"}
ROUTE = "/chat/completions"


@dataclass(frozen=True)
class Credentials:
    """What one server gets."""

    variable: str
    key: SecretStr | None
    """None if the variable is empty, or its key belongs to another server. Printing it shows only stars."""
    is_withheld: bool = False

    def advice(self, endpoint: str) -> str:
        """For a server that refuses."""
        if self.key:
            return f"Check the key in {self.variable}."
        pairing = f"set {address_variable(self.variable)}={endpoint}"
        if self.is_withheld:
            return f"The key in {self.variable} was not sent. If it was issued for this server, {pairing}."
        return f"If the server needs a key, set the environment variable {self.variable}, and {pairing}."


def address_variable(key_variable: str) -> str:
    return f"{key_variable.removesuffix('_API_KEY')}_BASE_URL"


def check_key_variable(variable: str) -> None:
    """Refuse a key that was pasted in place of its variable's name, before a run folder stores it."""
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", variable) and variable not in os.environ:
        raise UserError(
            "`concepts.key_variable` names no environment variable. Give a name such as LAB_API_KEY, "
            "and never the key itself, because an experiment's settings are stored with its results."
        )


def credentials_for(url: str, variable: str) -> Credentials:
    """The key in `variable`, if this process's environment pairs it with the server at `url`."""
    if not (key := os.environ.get(variable, "").strip()):
        return Credentials(variable, None)
    if not ((server := _paired_server(variable)) and _lies_under(httpx.URL(url), server)):
        return Credentials(variable, None, is_withheld=True)
    if not all("!" <= letter <= "~" for letter in key):
        raise UserError(
            f"The key in {variable} has a space, a line break or a non-ASCII letter. Set it again."
        )
    return Credentials(variable, SecretStr(key))


def _paired_server(variable: str) -> httpx.URL | None:
    name = address_variable(variable)
    address = os.environ.get(name, "").strip() or _USUAL_SERVERS.get(variable)
    try:
        return httpx.URL(address) if address else None
    except (httpx.InvalidURL, ValueError):
        raise UserError(f"{name} is not a URL. Write it as in https://api.example.com/v1.") from None


def _lies_under(url: httpx.URL, server: httpx.URL) -> bool:
    """The scheme counts, so that no file can have a key sent unencrypted.

    So does the path, because a gateway serves many accounts from one host.
    """
    same_host = (url.scheme, url.host, url.port) == (server.scheme, server.host, server.port)
    base = server.path.rstrip("/").removesuffix(ROUTE)
    climbs = ".." in url.path or "%" in url.path
    return same_host and url.path.startswith(f"{base}/") and not climbs
