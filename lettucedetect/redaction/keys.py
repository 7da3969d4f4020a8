"""Keys and headers whose names show that their values are personal, such as ``password`` or ``last_name``."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from lettucedetect import checks

# A name also counts at the end of a longer one, as in db_password or customerLastName.
_NAMES = {
    "secret": """
        password passwd pwd passphrase passcode secret secret_key private_key api_key access_key api_token
        access_token refresh_token auth_token id_token session_token bearer_token authorization cookie
        cvv cvc security_code pin_code security_answer recovery_code otp secret_key_base
        db_pass user_pass card_pin bot_token github_token csrf_token reset_token
        passwort kennwort mot_de_passe contrasena senha 密码 パスワード
    """,
    "account_number": """
        card_number credit_card debit_card cc_number iban account_number bank_account routing_number sort_code
        ssn social_security social_security_number national_id national_insurance_number tax_id
        passport passport_number drivers_license driver_license driving_licence drivers_licence
        medical_record_number
    """,
    "private_date": """
        date_of_birth birth_date birthday dob geburtsdatum date_de_naissance fecha_de_nacimiento
    """,
    "private_person": """
        first_name last_name middle_name full_name given_name family_name maiden_name surname forename
        cardholder cardholder_name customer_name patient_name vorname nachname prenom apellido 姓名 氏名
    """,
    "private_phone": "phone phone_number telephone mobile_number fax_number",
    "private_email": "email_address",
    "private_address": """
        street street_address home_address billing_address shipping_address mailing_address postal_address
        address_line postcode postal_code zip_code
    """,
}
# Since pad_token and first_pass hold nothing personal, these count only as the whole name, or at the end of
# one in capitals, as an environment variable has.
_WHOLE_NAMES = {"token": "secret", "pin": "secret", "pass": "secret"}
# These count even inside a word, as in PGPASSWORD.
_WORD_ENDINGS = ("password", "passwd", "apikey", "密码")

_NO_CREDENTIAL = re.compile("pad|unk|bos|eos|cls|sep|mask|start|end|special|max|first|second|per")

_WORD = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_A-Za-z]+")
_REMARK = re.compile(r"\([^()]*\)|['’](?=s)|[\u0300-\u036f]")
_SHORT_FORMS = {"no": "number", "num": "number", "nr": "number"}
_QUALIFIER = re.compile(r"\d+|number|value|hash|confirm|confirmation|again|plain|plaintext|raw")
_QUESTION = re.compile("is|has|use|uses|needs|requires?|show|hide|enable|allow")
_MAX_KEY_CHARS = 100

KeySetting = bool | Iterable[str] | Mapping[str, str] | None


class SensitiveKeys:
    """The names that count, each with its label.

    Args:
        setting: The ``sensitive_keys`` of a `Redactor`.
        built_in: Whether the built-in names count when the setting doesn't say.
    """

    def __init__(self, setting: KeySetting, built_in: bool) -> None:
        self._built_in = setting if isinstance(setting, bool) else built_in
        self._labels: dict[str, str] = {}
        if self._built_in:
            for label, names in _NAMES.items():
                self._labels |= {"".join(words_of(name)): label for name in names.split()}
        if setting is not None and not isinstance(setting, bool):
            self._labels |= _added_names(setting)
        self.labels = set(self._labels.values())

    def label_under(self, keys: Sequence[str]) -> str | None:
        """Find the label for a value under these keys. Any of them counts, and the innermost wins."""
        return next(filter(None, map(self.label_of, reversed(keys))), None)

    def label_of(self, key: str) -> str | None:
        """Find the label of one key, in any case and with any separators. Most keys have none."""
        words = list(words_of(key[-_MAX_KEY_CHARS:])) if self._labels else []
        if len(words) > 1 and _QUESTION.fullmatch(words[0]):  # The value of has_password is yes or no.
            return None
        is_variable = key.isupper() and len(words) > 1 and not _NO_CREDENTIAL.fullmatch(words[-2])
        if self._built_in and is_variable and words[-1] in _WHOLE_NAMES:
            return self._label_of_words(words) or _WHOLE_NAMES[words[-1]]
        while words:
            if label := self._label_of_words(words):
                return label
            if not _QUALIFIER.fullmatch(words.pop()):
                break
        return None

    def _label_of_words(self, words: Sequence[str]) -> str | None:
        for first in range(len(words)):
            name = "".join(words[first:])
            if label := self._labels.get(name) or self._labels.get(name.removesuffix("s")):
                return label
        if not self._built_in:
            return None
        return "secret" if words[-1].endswith(_WORD_ENDINGS) else _WHOLE_NAMES.get("".join(words))


@lru_cache(maxsize=4096)
def words_of(key: str) -> tuple[str, ...]:
    """Split a key into lower-case words without accents, so that lastName and "LAST NAME" agree."""
    plain = _REMARK.sub("", unicodedata.normalize("NFKD", key)).replace("#", " number")
    words = [word.casefold() for word in _WORD.findall(plain)]
    return tuple(_SHORT_FORMS.get(word, word) for word in words)


def _added_names(setting: Iterable[str] | Mapping[str, str]) -> dict[str, str]:
    """Read the caller's names. One that comes with no label is its own label."""
    if isinstance(setting, Mapping):
        pairs: list[tuple[object, object]] = list(setting.items())
    else:
        names = sorted(setting) if isinstance(setting, set | frozenset) else setting
        pairs = [(name, name) for name in checks.ordered("sensitive_keys", names)]
    labels = {}
    for name, label in pairs:
        words = words_of(checks.text("each of sensitive_keys", name))
        if not words:
            raise ValueError(f"the sensitive key {name!r} has no letter or digit")
        labels["".join(words)] = checks.text("a sensitive key's label", label)
    return labels
