"""Taking the secrets out of URLs, before anything is shown or stored."""

import re

_WEB_LOGIN = r'(?:(?<=http://)|(?<=https://))[^\s"\\/?]*@'
# A password may hold a slash, as Amazon's keys do. Digits alone after the colon are a port.
_PASSWORD = r'(?<=://)[^\s"\\/:\[]*:(?!\d*[/?])[^\s"\\@]*@(?:[^\s"\\/?]*@)?'
_LOGIN = re.compile(f"{_WEB_LOGIN}|{_PASSWORD}", re.IGNORECASE)

_IN_URL = r"""[^\s"'\\<>]"""
_PATH = r'[^\s"\\<>?]*'
_QUERY = re.compile(
    rf"(https?://{_PATH}|://{_PATH}(?=\?[\w-]+=))\?{_IN_URL}*?(?=[:,;.)]*(?!{_IN_URL}))",
    re.IGNORECASE,
)


def without_secrets(text: str) -> str:
    """Any text, JSON too, less the login and the query of each URL in it.

    Off the web, a user without a password stays, since it tells which place is meant, as in
    `abfs://container@account`. So does a `?` that is only part of a name.
    """
    return _QUERY.sub(r"\1", _LOGIN.sub("", text)) if "://" in text else text
