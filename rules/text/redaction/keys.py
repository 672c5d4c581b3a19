"""Decides from the words of a key, such as `MAILGUN_KEY` or `password1`, whether its value is a secret."""

from enum import IntEnum, auto
from functools import lru_cache

from rules.text.patterns import lazy_compile


class Sensitivity(IntEnum):
    NONE = 0
    IF_OPAQUE = auto()
    """Often harmless, like `code`: only a value that looks like a token is hidden."""
    SECRET = auto()
    """Also an ordinary word, like `token`: a port or a sentence may follow it."""
    ALWAYS = auto()
    """Even a short number or a plain word is the secret, as after `password` or `pin`."""


def _words(listing: str) -> frozenset[str]:
    return frozenset(listing.split())


# Matched as endings, so that `PGPASSWORD` and `csrfmiddlewaretoken` match.
_PASSWORD_ENDINGS = (
    "password", "passwords", "passwd", "passphrase", "passcode", "pwd", "storepass", "keypass", "dbpass",
)  # fmt: skip
_SECRET_ENDINGS = (
    "secret", "token", "credential", "credentials", "apikey", "accesskey", "secretkey", "privatekey",
    "authkey", "sessionid", "sessid", "authorization", "cookie", "cookies",
)  # fmt: skip
_ALWAYS = _words("""pass pw psw pin cvv cvc otp totp hotp ssn iban pan phone telephone tel msisdn passport dob
    birthdate tin mnemonic cardnumber ccnum phonenumber""")
_SECRET = _words("auth session sid jwt bearer creds secrets signature sig hmac salt pepper psk sk csrf xsrf")
_IF_OPAQUE = _words("key keys code tokens nonce ticket card mobile mfa fa pat assertion verifier")
_PHRASES = {
    "code": _words("""auth authorization verification verify confirmation activation security access reset
        recovery backup login invite invitation sms mfa fa factor otp pin time device secret card"""),
    "key": _words("api access secret private license licence encryption signing master session"),
    "number": _words("card cc account routing security phone mobile passport license licence insurance id"),
    "no": _words("card account phone mobile passport"),
    "id": _words("session sess tax national"),
    "phrase": _words("seed recovery pass"),
    "codes": _words("recovery backup"),
    "account": _words("bank"),
    "answer": _words("security secret"),
    "birth": _words("of"),
    "date": _words("birth"),
    "card": _words("credit debit"),
    "response": _words("saml"),
}
"""Last words that are sensitive only after certain others."""

_HARMLESS_BEFORE_KEY = _words("""cache primary foreign unique duplicate partition sort shard row range routing
    idempotency object s bucket file flag feature message record map lookup index lock config setting
    property parameter tag label metric project issue group job task redis public missing unknown dedup""")
_SAME_VALUE = _words("""confirmation confirm again repeat hash digest value val plain plaintext raw text
    string str base b hex pem data header old new current""")
"""`password_confirmation` holds a password too."""
_DESCRIBES = _words("""env var file path dir name names ref type kind id ids count length len size limit url
    uri endpoint host port service server provider method mode policy version status state result reason
    error errors exception failure failed ttl age expiry expires expiration at in time timeout ms seconds
    enabled required valid used usage source scope issuer algorithm user username
    py go rb js ts java kt rs cs php ex""")
"""`token_url` and `secret_name` only describe a secret, and `token.go` is a source file."""

_WORD = lazy_compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


@lru_cache(maxsize=4096)
def sensitivity(key: str, word_before: str = "") -> Sensitivity:
    """Return how secret the key's value is. `word_before` finds keys with a space, such as `card number`."""
    if _is_phrase(word_before.lower(), key.lower()):
        key = f"{word_before} {key}"
    words = [word.lower() for word in _WORD.findall(key)]
    while len(words) > 1 and words[-1] in _SAME_VALUE:
        words.pop()
    if not words:
        return Sensitivity.NONE
    *before, last = words
    if before and _is_phrase(before[-1], last):
        return Sensitivity.SECRET if last in ("key", "id") else Sensitivity.ALWAYS
    if last == "key" and before:
        return Sensitivity.NONE if before[-1] in _HARMLESS_BEFORE_KEY else Sensitivity.SECRET
    if last == "code" and before:
        # `totp_code` is a secret, and `status_code` is none.
        return Sensitivity.ALWAYS if _of_word(before[-1]) is Sensitivity.ALWAYS else Sensitivity.NONE
    if last in _DESCRIBES:
        return Sensitivity.NONE
    if (own := _of_word(last)) is not Sensitivity.NONE:
        return own
    return _of_earlier_words(key, before)


def is_sensitive(key: str) -> bool:
    """Whether the key's value is a secret whatever it looks like."""
    return sensitivity(key) >= Sensitivity.SECRET


def _is_phrase(first: str, second: str) -> bool:
    """Whether two words, such as `card number`, name a secret together."""
    return first in _PHRASES.get(second, ())


def _of_word(word: str) -> Sensitivity:
    if word in _ALWAYS or word.endswith(_PASSWORD_ENDINGS):
        return Sensitivity.ALWAYS
    if word in _SECRET or word.endswith(_SECRET_ENDINGS):
        return Sensitivity.SECRET
    return Sensitivity.IF_OPAQUE if word in _IF_OPAQUE else Sensitivity.NONE


def _of_earlier_words(key: str, words: list[str]) -> Sensitivity:
    """`DB_PASSWORD_PROD` is a variable that holds a secret, but `PasswordValidator` is a class."""
    endings = _PASSWORD_ENDINGS + _SECRET_ENDINGS
    if not any(word.endswith(endings) or word == "key" for word in words):
        return Sensitivity.NONE
    is_variable = "_" in key and (key.isupper() or any(word.endswith(_PASSWORD_ENDINGS) for word in words))
    return Sensitivity.SECRET if is_variable else Sensitivity.IF_OPAQUE
