import pytest

from knn_milter.config.learning import Rules
from knn_milter.extract.rules import RuleSet, load_rules
from knn_milter.mail.content import Fact
from tests.extract.mail import content, read
from tests.samples import samples

RULES = load_rules(Rules())

# A rule, where it looks, what fires it, and a near miss that honest mail holds.
CASES = """
BRAND_SPOOF | head | From: "PayPal Service" <a@paypal.com.example.net> | From: PayPal <service@mail.paypal.com>
BRAND_SPOOF | head | From: Netflix.com <a@notnetflix.com> | From: Amazonia Tours <a@example.com>
FROM_BRAND_LOOKALIKE | head | From: a@paypal-secure.example | From: a@paypal.com
FROM_NAMES_HELPDESK | head | From: Webmail Team <a@example.net> | From: Library <helpdesk@example.com>
FROM_NAMES_OFFICIAL | head | From: World Bank <a@example.net> | From: Food Bank <a@example.org>
FROM_HONORIFIC | head | From: "Mrs. Widow" <a@example.net> | From: Mission Control <a@example.org>
FROM_FREEMAIL | head | From: <a@gmail.com> | From: "a@gmail.com via list" <list@example.org>
FROM_GENERATED | head | From: Billing 591372 <a@example.com> | From: Studio 54 <a@example.com>
FAKE_BOUNCE | head | Subject: Returned mail\\nX-Mailer: Microsoft Outlook Express | Subject: Returned mail
FROM_CHEAP_TLD | head | From: a@example.top | From: Desk <desk.top@example.org>
FROM_TENANT_DEFAULT | head | From: <a@example.onmicrosoft.com> | From: <a@microsoft.com>
REPLY_TO_FREEMAIL | head | Reply-To: a@yahoo.co.uk | To: a@yahoo.co.uk
TO_UNDISCLOSED | head | To: undisclosed-recipients:; | Subject: undisclosed
SUBJECT_SHOUTS | head | Subject: READ THIS AT ONCE | Subject: RFC: read this at once
SUBJECT_EXCLAIMS | head | Subject: Win!! | Subject: Thanks!
SUBJECT_URGENT | head | Subject: Final notice | Subject: Final draft
SUBJECT_GREETING | head | Subject: Hello dear, | Subject: Hello from the workshop
SUBJECT_HAS_ADDRESS | head | Subject: For a@example.com | Subject: Lunch @ 12.30
SUBJECT_PAYMENT | head | Subject: Swift copy | Subject: Your receipt
FAKE_REPLY | head | Subject: Re: offer | Subject: Re: offer\\nIn-Reply-To: <1@example.com>
PRIORITY_HIGH | head | X-Priority: 1 (Highest) | X-Priority: 3
SENT_BY_SCRIPT | head | X-PHP-Script: example.com/a.php | X-Mailer: Mutt
LIST_DISCUSSION | head | List-Id: a\\nList-Post: <mailto:a>\\nReferences: <1> | List-Id: a\\nList-Post: NO
AUTO_SUBMITTED | head | Auto-Submitted: auto-replied | Auto-Submitted: no
LINK_TO_IP | links | http://192.0.2.1 | http://192.0.2.1.example.com/
LINK_TO_BARE_HOST | links | http://192.0.2.1/ | http://192.168.0.1/
LINK_BRAND_IN_HOST | links | https://paypal.com.login.example/ | https://www.paypal.com.au/
LINK_STORED_PAGE | links | https://storage.googleapis.com/a/b.html | https://storage.googleapis.com/a/b.png
LINK_SHORT_PADDED | links | https://is.gd/a?12345678 | https://is.gd/a?utm_source=news
LINK_USERINFO | links | https://example.com@example.net/ | https://example.com/@blog
LINK_PUNYCODE | links | https://www.xn--e1a.example/ | https://example.com/xn--a
LINK_SHORTENER | links | https://bit.ly/a | https://orbit.ly/a
LINK_FREE_HOST | links | https://a.pages.dev/ | https://example.com/web.apps
LINK_IPFS | links | https://example.net/ipfs/bafy | https://example.com/ipfs-guide
LINK_CHEAP_TLD | links | https://example.xyz/ | https://www.click.example.com/
LINK_REDIRECT | links | https://www.google.com/amp/s/example.net | https://www.google.com/maps
LINK_HACKED_SITE | links | https://example.net/wp-content/a.php | https://example.com/wp-content/a.png
LINK_CARRIES_ADDRESS | links | https://example.net/#a@example.com | https://example.com/leave?email=a@example.com
LINK_TO_PROGRAM | links | https://example.net/a.exe Open | https://example.com/a.exercise
LINK_TO_CHAT | links | https://wa.me/1 | https://chat.me/1
LINK_ASKS_SIGN_IN | links | https://example.net Keep same password | https://example.com Reset your password
ATTACH_PROGRAM | attachments | application/pdf a.EXE | text/plain a.exe.txt
ATTACH_DISK_IMAGE | attachments | application/octet-stream a.iso | image/png a.img.png
ATTACH_MACROS | attachments | application/msword a.docm | application/msword a.docx
ATTACH_DOUBLE_SUFFIX | attachments | text/html a.pdf.html | application/gzip a.tar.gz
ATTACH_RISKY_PAYMENT | attachments | application/zip invoice.iso | application/pdf invoice.pdf
ATTACH_PACKED_PAYMENT | attachments | application/zip invoice.zip | application/zip photos.zip
ATTACH_SIGNATURE | attachments | application/pgp-signature a.asc | image/png signature.png
GREETING_GENERIC | text | Dear valued customer | Dear colleagues
LURE_VERIFY | text | verify your account | verify your email address
LURE_SUSPENSION | text | account has been temporarily locked | account has been created
LURE_PASSWORD | text | your password expires today | your code expires today
LURE_MAILBOX | text | mailbox is almost full | mailbox is by the gate
LURE_SHARED_FILE | text | sent you a secure document | sent you a document
LURE_PARCEL | text | your parcel is on hold | your parcel is on its way
LURE_INVOICE | text | find attached the remittance | find attached your receipt
LURE_BANK_CHANGE | text | our bank details have changed | our bank details are below
LURE_CALLBACK | text | to cancel this order call us | to cancel, open your settings
LURE_QR_CODE | text | scan the QR code | your ticket has a QR code
LURE_FAVOUR | text | buy some gift cards | your gift card balance
LURE_MACROS | text | enable editing | enable logging
DEADLINE | text | act within 24 hours | open 24 hours
PRESSURE | text | Dear user, verify your account within 24 hours or your account will be locked | within 24 hours
ADVANCE_FEE | text | I am Mr X. My late client left 9 million US dollars | we raised 9 million US dollars
ADVANCE_FEE | text | Dear beneficiary, send your full name for the compensation fund | enter your full name
FRAUD_PROPOSAL | text | a business proposal | a budget proposal
FRAUD_PRIZE | text | you have won a car | you have wondered
FRAUD_LOAN | text | do you need a loan | your library loan
FRAUD_EASY_MONEY | text | guaranteed profits | free returns
EXTORTION | text | I recorded you. Pay in bitcoin | prices in bitcoin
SELLS_PILLS | text | cheap cialis | a specialist
SELLS_SEX | text | singles in your area | shops in your area
SELLS_GAMBLING | text | 50 free spins | free spinach
SELLS_FAKES | text | replica watches | a database replica
SELLS_LEADS | text | our SEO services | our services
SELLS_FACTORY | text | we are a professional manufacturer | ask the manufacturer
DENIES_SPAM | text | this is not spam | check your spam folder
QUOTES_EARLIER | text | Support wrote: > hello | I wrote: hello
HOLDS_PATCH | text | diff --git a/x b/x | a different git
RECEIPT_DETAILS | text | card ending in 1234 | ending in May
"""


@pytest.fixture(scope="module")
def rules():
    return RuleSet(RULES)


@pytest.mark.parametrize("case", CASES.strip().splitlines())
def test_a_rule_fires_on_its_case_and_not_on_the_near_miss(rules, case):
    name, section, hit, miss = case.replace("\\n", "\n").split(" | ")
    assert name in rules.match(content(**{section: hit}))
    assert name not in rules.match(content(**{section: miss}))


def test_every_rule_is_described_and_every_finding_has_a_rule():
    assert all(rule.description.endswith(".") for rule in RULES)
    assert {rule.fact for rule in RULES if rule.fact} == set(Fact) - {Fact.HTML}


def test_receipts_newsletters_and_sign_in_codes_fire_no_lure(rules):
    spam_rules = {rule.name for rule in RULES if not rule.ham}
    fired = {name for raw in samples(False, 400) for name in rules.match(read(raw))}
    assert fired & spam_rules <= {"HTML_ONLY", "TEXT_IN_BASE64", "FAKE_REPLY"}


def test_samples_are_distinct_repeatable_and_new_for_each_seed():
    mail = samples(True, 200) + samples(False, 200) + samples(True, 200, seed=1)
    assert len(set(mail)) == 600
    assert samples(True, 50) == mail[:50]
