"""Values that their key, header or label gives away, and the look-alikes in logs that must stay."""

import pytest

from lettucedetect import Redactor
from lettucedetect.redaction.results import Entry
from tests.fakes import BIO, BIOES, TOKENIZER, byte_tokenizer, tagger


def build(tags=None, **options):
    options = {"rules": True, "output_text_only": True} | options
    return Redactor(tagger(tags or {}, BIO), tokenizer=TOKENIZER, device="cpu", **options)


def under(redactor, *keys, text="two words"):
    (outcome,) = redactor.outcomes([Entry(text, keys)])
    return outcome.result.redacted_text


KEYS = {
    "<SECRET>": [
        *("password", "PASSWORD", "Pass Word", "db_password", "PGPASSWORD", "password2", "passwords"),
        *(
            "password_confirmation",
            "X-Api-Key",
            "APIKey",
            "cvv",
            "CVV2",
            "token",
            "ｐａｓｓｗｏｒｄ",
            "Contraseña",
        ),
    ],
    "<ACCOUNT_NUMBER>": ["passport_number", "Passport No.", "routingNumber", "Account #", "Driver's License"],
    "<PRIVATE_DATE>": ["date_of_birth", "Date of Birth (DD/MM/YYYY)", "DOB", "birthdate"],
    "<PRIVATE_PERSON>": ["last_name", "LASTNAME", "customer.lastName", "last-name", " Last Name "],
}


@pytest.mark.parametrize(("placeholder", "key"), [(label, key) for label in KEYS for key in KEYS[label]])
def test_a_value_under_a_sensitive_key_is_masked_whole(placeholder, key):
    assert under(build(), key) == placeholder


@pytest.mark.parametrize(
    "key", ["name", "max_tokens", "pad_token", "has_password", "password_min_length", "adobe", "spin", ""]
)
def test_other_keys_say_nothing(key):
    assert under(build(), key) == "two words"


def test_any_key_above_a_value_counts_and_a_blank_value_stays():
    assert under(build(), "user", "password", "old") == "<SECRET>"
    assert under(build(), "password", text=" ") == " "


def test_the_list_can_be_extended_and_switched_off():
    assert under(build(sensitive_keys=["employee_id"]), "EmployeeID") == "<EMPLOYEE_ID>"
    assert under(build(sensitive_keys={"badge": "secret"}), "badge") == "<SECRET>"
    assert under(build(sensitive_keys=["badge"]), "cvv") == "<SECRET>"
    assert under(build(sensitive_keys=False), "cvv") == "two words"
    assert build(sensitive_keys=False).redact("password=abc") == "password=abc"
    assert under(build(rules=False), "cvv") == "two words"
    assert under(build(rules=False, sensitive_keys=True), "cvv") == "<SECRET>"
    assert under(build(labels=["private_email"]), "cvv") == "two words"
    with pytest.raises(TypeError, match="sensitive_keys must be a list"):
        build(sensitive_keys="badge")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("login user=7 password=hunter2 ok", "login user=7 password=<SECRET> ok"),
        ("login password=password", "login <SECRET>=<SECRET>"),
        ("login password=/x,y;z&(1 ok", "login password=<SECRET> ok"),
        ("GET /in?password=p%40ss&next=/home", "GET /in?password=<SECRET>&next=/home"),
        ('set DB_PASSWORD="two \\" words" now', 'set DB_PASSWORD="<SECRET>" now'),
        ("{'cvv': '737', 'n': 1}", "{'cvv': '<SECRET>', 'n': 1}"),
        ("User(cvv=737, id=4)", "User(cvv=<SECRET>, id=4)"),
        ("f(password=abc)", "f(password=<SECRET>)"),
        ("  password: correct horse\nport: 80", "  password: <SECRET>\nport: 80"),
        ("sent Authorization: Bearer abc.def to it", "sent Authorization: <SECRET> to it"),
        ("run --password abc --fast", "run --password <SECRET> --fast"),
        ("<cvv>737</cvv>", "<cvv><SECRET></cvv>"),
        ("postgres://app:s3cr3t@db/main", "postgres://app:<SECRET>@db/main"),
        ("Last name: van der Berg, please", "Last name: <PRIVATE_PERSON>, please"),
        ("last_name=Field status=ok", "last_name=<PRIVATE_PERSON> status=ok"),
        ("Date of birth: 3 May 1990. Thanks", "Date of birth: <PRIVATE_DATE>. Thanks"),
        ("Date of birth: May 3, 1990", "Date of birth: <PRIVATE_DATE>"),
        ("routing_number=021000021 sent", "routing_number=<ACCOUNT_NUMBER> sent"),
        ("passport_number=XKCDQWERT sent", "passport_number=<ACCOUNT_NUMBER> sent"),
        ("密码：abc123，谢谢", "密码：<SECRET>，谢谢"),
        ("card ４１１１ １１１１ １１１１ １１１１", "card <ACCOUNT_NUMBER>"),
        ("卡号4111111111111111谢谢", "卡号<ACCOUNT_NUMBER>谢谢"),
        ("電話は０９０－１２３４－５６７８です", "電話は<PRIVATE_PHONE>です"),
        ("ａｎｎ＠ｅｘａｍｐｌｅ．ｃｏｍ", "<PRIVATE_EMAIL>"),
        ("请发邮件到li.wei@example.com谢谢.再见", "请发邮件到<PRIVATE_EMAIL>谢谢.再见"),
        ("to 用户@例子.中国 now", "to <PRIVATE_EMAIL> now"),
        ("服务器192.0.2.17坏了", "服务器<IP_ADDRESS>坏了"),
        ("from unknown[2001:db8::1], ip==10.2.1.4", "from unknown[<IP_ADDRESS>], ip==<IP_ADDRESS>"),
        ("Upgraded the server 10.2.1.4 today", "Upgraded the server <IP_ADDRESS> today"),
        ('<cvv kind="a">737</cvv>', '<cvv kind="a"><SECRET></cvv>'),
        ("GET /in?to=ann%40example.com&n=1", "GET /in?to=<PRIVATE_EMAIL>&n=1"),
        ("next=%2Fpay%3Fc%3D4111%201111%201111%201111%26", "next=%2Fpay%3Fc%3D<ACCOUNT_NUMBER>%26"),
        ("u=in%3Fpassword%3Dabc%26n%3D1", "u=in%3Fpassword%3D<SECRET>%26n%3D1"),
        (
            "&quot;cvv&quot;:&quot;737&quot; a&#64;b.org",
            "&quot;cvv&quot;:&quot;<SECRET>&quot; <PRIVATE_EMAIL>",
        ),
        (r'{"a": "pay\n4111111111111111\n"}', r'{"a": "pay\n<ACCOUNT_NUMBER>\n"}'),
        ("to ann\u200b@exam\u00adple.com.", "to <PRIVATE_EMAIL>."),
        ("c=4111+1111+1111+1111, 4111  1111\n1111 - 1111", "c=<ACCOUNT_NUMBER>, <ACCOUNT_NUMBER>"),
        ("password =\u00a0abc", "password =\u00a0<SECRET>"),
        (
            "**Password:** abc, `cvv`: 737, **Surname**: Field",
            "**Password:** <SECRET>, `cvv`: <SECRET>, **Surname**: <PRIVATE_PERSON>",
        ),
        (
            "a:\n  password: |\n    ab\n    cd\n  n: 1",
            "a:\n  password: |\n    <SECRET>\n    <SECRET>\n  n: 1",
        ),
        ("passwords:\r\n- ab\r\nn: 1", "passwords:\r\n- <SECRET>\r\nn: 1"),
        (
            "<cvv>\n 737\n</cvv><pwd><![CDATA[a<b]]></pwd>",
            "<cvv>\n <SECRET>\n</cvv><pwd><![CDATA[<SECRET>]]></pwd>",
        ),
        ("{'pwd': ['ab', 'cd'], 'dob': date(1990, 1, 2)}", "{'pwd': <SECRET>, 'dob': <PRIVATE_DATE>}"),
        ("GET / Cookie: a=1; sid=abc 200", "GET / Cookie: <SECRET> 200"),
        ("SLACK_TOKEN=abc SMTP_PASS=de PAD_TOKEN=0", "SLACK_TOKEN=<SECRET> SMTP_PASS=<SECRET> PAD_TOKEN=0"),
        ("old-AKIAIOSFODNN7EXAMPLE", "old-<SECRET>"),
        (
            'Rows:\nid,cvv,x\n1,"737",a\n2,738\nDone',
            'Rows:\nid,cvv,x\n1,"<SECRET>",a\n<SECRET>,<SECRET>\nDone',
        ),
        ("| n | CVV |\n|--|--|\n| 1 | 737 |\n\na | b", "| n | CVV |\n|--|--|\n| 1 | <SECRET> |\n\na | b"),
        (" n | dob\n---+---\n 1 | 2.3.90\n(1 row)", " n | dob\n---+---\n 1 | <PRIVATE_DATE>\n(1 row)"),
    ],
)
def test_values_inside_a_line(text, expected):
    assert build().redact(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "connect(password=password, token=None)",
        "self.password = password",
        "def log_in(password: str, last_name: Optional[str]):",
        'password = os.environ["DB"]',
        "if password == other:",
        "password=${DB_PASSWORD} api_key=*** cvv=",
        'password=""',
        "if password:\n    log_in()",
        "Send your name, phone, and town\nThanks, Jo",
        "4111\n1111\n1111\n1111",
        "secret_key=hashlib.sha256(seed).hexdigest(),",
        "Your card <ACCOUNT_NUMBER> is blocked.",
        "Setting up libkmod2 (30+20221128-1)",
        "evens = items[::2] + grid[:, 1::2]",
        "Upgraded the driver to version 10.2.1.4 today.",
        "Installed opencv-python==4.10.0.84 in Chrome/120.0.0.0",
    ],
)
def test_code_and_versions_stay(text):
    assert build().redact(text) == text


BYTES = byte_tokenizer()


def tagging(text, part, category="private_person"):
    """A redactor whose model tags just that part of the text."""
    spy = tagger({}, tokenizer=BYTES)
    lookup = spy.rule
    first = 1 + len(text[: text.index(part)].encode())
    stop = first + len(part.encode())

    def rule(ids):
        logits = lookup(ids).clone()
        logits[:, first:stop, BIOES.index(f"I-{category}")] = 20
        return logits

    spy.rule = rule
    return Redactor(spy, tokenizer=BYTES, rules=True, decode_mode="argmax", output_text_only=True)


COMMIT = "3f9a1c27be04d5586a7c1e92f0b4d8a6c3e57f10"


@pytest.mark.parametrize(
    ("text", "part", "stays"),
    [
        ("Applied migration 20240612093015_add_index", "20240612093015", True),
        (f"Reverted commit {COMMIT}.", COMMIT, True),
        ("2024-06-12 09:30:15 INFO started", "2024-06-12 09:30:15", True),
        ("Unpacking dbus (1.14.10-1~deb12u1)", "deb12u1", True),
        (f"The key is {COMMIT}.", COMMIT, False),
        ("Born on 1984-06-12 09:30:15 here", "1984-06-12 09:30:15", False),
        ("Pay 20240612093015 now", "20240612093015", False),
        ("version 1.2 by Ann", "1.2 by Ann", False),
    ],
)
def test_the_model_is_overruled_only_inside_a_harmless_stretch(text, part, stays):
    assert tagging(text, part).redact(text) == (text if stays else text.replace(part, "<PRIVATE_PERSON>"))


def test_a_key_can_show_a_value_to_be_harmless():
    assert under(build(), "app_version", text="10.2.1.4") == "10.2.1.4"
    assert under(build(), "client", text="10.2.1.4") == "<IP_ADDRESS>"


def test_the_models_address_does_not_swallow_the_chinese_beside_it():
    text = "请发邮件到li.wei@example.com谢谢"
    assert tagging(text, text, "private_email").redact(text) == "请发邮件到<PRIVATE_EMAIL>谢谢"


def test_the_model_reads_full_width_words():
    assert build({"bob": "B-PER"}, rules=False).redact("hi Ｂｏｂ，") == "hi <PER>，"


def test_a_users_pattern_gives_the_label_even_inside_a_longer_span():
    redactor = build({"bob": "B-PER", "-": "I-PER", "4": "I-PER"}, patterns={"order_id": r"-\d+"})
    assert redactor.redact("Order Bob-48213") == "Order <ORDER_ID>"
