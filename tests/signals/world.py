"""A small internet: the site example.com, a shop that asks for forgeries to be rejected, a spammer and block lists."""

from tests.authentication.mail import key_record
from tests.servers.dns import host, pointer, txt

SHOP, SHOP_6, STRANGER, LISTED, LISTED_6 = (
    "192.0.2.10",
    "2001:db8::10",
    "203.0.113.5",
    "203.0.113.66",
    "2001:db8:bad::1",
)
BACKUP, BACKUP_OUT, GATEWAY = "198.51.100.2", "198.51.100.3", "198.51.100.77"
NAMELESS, BOASTER, HOME_LINE, UNANSWERED = "203.0.113.6", "203.0.113.7", "203.0.113.8", "2001:db8:dead::1"
KEY = "k7x9q2m4w8e5r1t6y3u0i9o8p7"

RECORDS = [
    "example.com. MX 10 mx.example.com.",
    "example.com. MX 20 mx.backup.example.",
    txt("example.com", "v=spf1 mx -all"),
    txt("_dmarc.example.com", "v=DMARC1; p=reject"),
    *host("mx.example.com", "198.51.100.1"),
    *host("mx.backup.example", BACKUP),
    *host("out.example.com", "198.51.100.4"),
    *host("out.backup.example", BACKUP_OUT),
    txt("shop.example", "v=spf1 include:a.mailer.example include:b.mailer.example -all"),
    txt("a.mailer.example", "v=spf1 ip4:192.0.2.128/25 ~all"),
    txt("b.mailer.example", "v=spf1 ip4:192.0.2.0/28 ip6:2001:db8::/64 ~all"),
    txt("_dmarc.shop.example", "v=DMARC1; p=reject"),
    txt("rsa._domainkey.shop.example", key_record("rsa")),
    txt("mail.shop.example", "v=spf1 a -all"),
    *host("mail.shop.example", SHOP),
    *host("mail.shop.example", SHOP_6),
    txt("stranger.example", "v=spf1 ip4:203.0.113.0/24 ip6:2001:db8:bad::/48 -all"),
    *(record for address in (STRANGER, LISTED, LISTED_6) for record in host("mail.stranger.example", address)),
    pointer(BOASTER, "mail.shop.example"),
    *host("8-113-0-203.provider.example", HOME_LINE),
]
BROKEN = ["broken.example", "d.a.e.d.8.b.d.0.1.0.0.2.ip6.arpa"]
LISTS = {
    "clients.example:ip4set": ["127.0.0.2", LISTED, f"{NAMELESS} :127.0.0.9:"],
    "clients.example:ip6trie": ["2001:db8:bad::/48"],
    "links.example:dnset": ["test", "pills.example", "66.113.0.203"],
    f"{KEY}.refusing.example:ip4trie": [":127.255.255.254:", "0.0.0.0/0"],
    "everything.example:ip4trie": ["0.0.0.0/0"],
}
WITH_LISTS = {"client_lists": ["clients.example"], "link_lists": ["links.example"]}


def mail(author="news@shop.example", text="It is on its way.", head=""):
    fixed = "To: user@example.com\nDate: Mon, 04 Jan 2027 09:00:00 +0000\nMessage-ID: <1@shop.example>\n"
    return f"{head}From: {author}\n{fixed}Subject: Your order\n\n{text}\n".encode()


def received(address, by="mx.backup.example", helo="mail.shop.example", how="ESMTP"):
    return f"Received: from {helo} (unknown [{address}])\n\tby {by} with {how} id 1; Mon, 4 Jan 2027 09:00:01 +0000\n"
