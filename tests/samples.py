"""Synthetic mail for the demo, the tests and the soak. No real person or site appears in it.

A template picks one of `{a|b|c}` wherever that stands, and `$name` is a value that holds for the whole message.
"""

import base64
import binascii
import email.utils
import random
import re
from string import Template
from typing import NamedTuple

START = 1_767_225_600  # 2026-01-01
SPAN = 90 * 86_400


class Kind(NamedTuple):
    sender: str
    subject: str
    lines: str  # the first and last always appear, with most of those between; [words] are a link
    link: str = ""
    shapes: str = "plain"
    headers: str = ""
    attachment: str = ""


LIST = "List-Unsubscribe: <https://$shop.example/leave/$token>\nList-Unsubscribe-Post: List-Unsubscribe=One-Click\n"
THREAD = "In-Reply-To: <$token@example.com>\nReferences: <$number@example.com> <$token@example.com>\n"
TALK = """{Hi|Hello|Morning|Hi all},
{Thanks for|I have read|We went through} the {notes|draft|figures|slides} on the $topic {yesterday|today|on $day}.
{Could|Can} we {move|start|shorten} the {meeting|review|call} {on $day|after lunch|next week}? Room $small is free.
The {second|last|first} {section|table|chart} {still needs work|looks right to me|leaves out the $thing order}.
I {asked|reminded|spoke to} $team, and they {expect|promised|hope} to {finish|answer|sign off} by $day.
{I am|We are} {away|at the other office|working from home} on $day, so {send comments|call|catch me} before then.
{One open question is|I am not sure} whether the $topic {fits this quarter|needs another pair of eyes|can wait}.
{Thanks|Cheers|Best|See you then}, $role"""

HAM = (
    Kind("$role <$user@example.com>", "{Notes on|Question about|Next steps for} the $topic", TALK, "", "plain both"),
    Kind("$role <$user@$partner.example>", "Re: {the |}$topic", TALK + "\n> {Any news on|How is} the $topic?", "",
         "plain both", THREAD),
    Kind("$role <$user@example.com>", "{Draft|Minutes|Figures}: $topic", TALK, "", "plain both", "",
         "{application/pdf notes-$small.pdf|text/csv figures.csv|image/png chart-$small.png}"),
    Kind("$role <$user@$partner.example>", "{Re: |}[$project] {[PATCH] fix|crash in|slow} $module {at start|on arm64}",
         """{Hi list|Hello|Hi},
{Since|After|With} version 2.$small the $module {leaks a descriptor|fails its tests|hangs on reload} {here|for us}.
I bisected it to commit $token, which {reorders the locks|drops a bounds check|changes the default}.
The patch below {adds a test|restores the check|frees the buffer} and {builds cleanly|passes CI} on both targets.
--- a/src/$module.c +++ b/src/$module.c @@ -$small,7 +$small,8 @@ if (size {>|>=} limit) return -EINVAL;
{Does anyone else see this|Is this intended|Should it go to the stable branch}? The log is at [the tracker].
-- $project mailing list""", "https://lists.example.org/$project/$number", "plain",
         "List-Id: <$project.lists.example.org>\nList-Post: <mailto:$project@lists.example.org>\nPrecedence: list\n"),
    Kind("$Shop <orders@$shop.example>", "Your {receipt for order|order|invoice} $number{| has shipped| is confirmed}",
         """Thank you for {your order|shopping with $Shop}.
Order $number: 1 x $thing, $$$small.{00|50|95}. Subtotal, tax and shipping are {shown below|included}.
Paid with the card ending in 4$small. {Nothing more is due|Keep this receipt for your records}.
Your parcel should arrive on $day. [{Track your package|View your order}]
You can return {anything|unused items} within {14|30} days. [Returns and refunds]
$Shop, $small Market Street. Questions? [Help centre]""", "https://www.$shop.example/orders/$number", "html both", "",
         "{||application/pdf receipt-$number.pdf}"),
    Kind("$Shop <news@$shop.example>", "{This week at $Shop|New: the $thing|Ideas for $day|Café notes, issue $small}",
         """[View in browser]
{This week|This month|In this issue}: {how we make|caring for|five ways to use} the $thing.
Members save {10|15|20}% on {the new range|every $thing} until $day. [{Shop now|See the range}]
Our {workshop|reading group|open evening} {returns|meets} on $day, and {places are limited|all are welcome}.
From the blog: {a visit to our supplier|what we learned this year|your questions answered}. [Read more]
You subscribed at $shop.example. [Unsubscribe] or [manage preferences].""", "https://click.$shop.example/c/$token",
         "html both both", LIST),
    Kind("$Shop <no-reply@$shop.example>", "{Your sign-in code|New sign-in to your account|Reset your password}",
         """Hello $user,
Your code is $number. It expires in {10|15} minutes, and we will never ask you for it.
We saw a sign-in from {Firefox on Linux|Safari on a phone|a new laptop} on $day. [Review your devices]
If {this was you|you asked for this}, there is nothing more to do. If not, [change your password].
The $Shop team""", "https://account.$shop.example/security/$token", "both", "Auto-Submitted: auto-generated\n"),
    Kind("Builds <ci@example.com>", "[$project] build $number {passed|failed|was cancelled}",
         """Pipeline $number for $project {finished|stopped} after $small seconds.
Job {lint|unit|package} on runner $small: {all tests passed|2 tests failed|timed out} in $module.
Commit $token by $user on branch {main|release|fix-$module}.
Details: [the build log]""", "https://ci.example.com/$project/$number", "plain both",
         "Auto-Submitted: auto-generated\n"),
)  # fmt: skip

SPAM = (
    Kind("{Mail Administrator|IT Helpdesk|Security Team} <$junk@$host>",
         "{Action required|Final warning|URGENT}: {password expires today|mailbox is full|verify your account}",
         """Dear {user|customer|$to},
Your {mailbox|account} {will be suspended|will be deactivated|has been locked} {within 24 hours|today}.
{We detected unusual activity|You have $small pending messages|Your password expires today}, kindly act now.
[{Verify your account|Keep my password|https://mail.example.com/login}] to avoid {interruption|losing your data}.
Failure to {comply|verify} will result in permanent {closure|deletion}.
{Webmail|Server|Account} Administrator""", "http://$host/{wp-admin|secure|owa}/login.php?email=$to", "html html both"),
    Kind("{Parcel Service|Express Courier|Post Office} <$junk@$host>",
         "{Your package is on hold|Delivery failed|Unable to deliver} #$number{|!!}", """Dear customer,
We {were unable to deliver|could not deliver} your {parcel|package} due to {an incomplete address|unpaid customs}.
Pay a redelivery fee of $$1.$small {within 48 hours|immediately} or it will be returned to the sender.
[{Confirm your address|Schedule redelivery|Click here}] and enter your card details.
{Delivery|Dispatch} department""", "http://{$host|203.0.113.$small}/$token", "html both"),
    Kind("{Barrister|Foreign Remittance Office|Bank Director} <$junk@$host>",
         "{YOUR URGENT REPLY IS NEEDED|Dear friend|Compensation payment|CONFIDENTIAL PROPOSAL}",
         """{Dear friend|Attention beneficiary|Greetings, my dear},
My late client {left|deposited} the sum of $small million {US dollars|euros} with no next of kin.
Your {compensation|inheritance} fund {has been approved|is loaded on an ATM card} and is 100% risk free.
You will {take|receive} {30|40}% of the total sum for your {assistance|cooperation}. Keep this strictly confidential.
Send your full name, home address, phone number and a copy of your passport.
{Remain blessed|I await your urgent response|Yours in trust}""", "", "plain plain both",
         "Reply-To: <claims$small@$junk.test>\n"),
    Kind("{Accounts Payable|Billing|Sales Manager} <$junk@$host>",
         "{Re: |}{Overdue invoice|Payment advice|New purchase order|Swift copy} $number", """{Dear Sir/Madam|Good day},
Kindly find attached the {remittance advice|outstanding invoice|swift copy} and confirm {asap|by return}.
Note that our bank details have changed, so remit the $$$number to the new account.
{Enable editing|Sign in with your email password} to view the protected document.
{Accounts|Export} department""", "", "plain html", "X-Priority: 1\n",
         "{application/zip invoice.pdf.zip|text/html payment-$number.html|application/octet-stream order.pdf.exe}"),
    Kind("{Online Pharmacy|Health Secret|Men's Clinic} <$junk@$host>",
         "{Lose $small lbs fast|No prescription needed|Doctors hate this trick}{!!!| \U0001f525|}",
         """{Shocking|Amazing|Miracle} {discovery|formula} {melts belly fat|restores your power} overnight!
{Cheap|Generic|Discount} {pills|meds} with no prescription and discreet shipping, {80|90}% off.
{Guaranteed results|Risk free} or your money back. Only $small bottles left!
[{ORDER NOW|Claim your bottle|Watch the video}] before it is banned.
This is not spam. To be removed [click here].""", "http://$junk.$host/$token", "html stuffed"),
    Kind("{Rewards Center|Prize Department|Crypto Desk} <$junk@$host>",
         "{Congratulations! You have won|Claim your free $thing|Your bitcoin payout is waiting}{| \U0001f381}",
         """Congratulations $to, you have been {selected|chosen}!
{Complete a short survey|Connect your wallet} to claim your {prize|reward|$$$number bonus}.
Earn $$$small,000 a {day|week} from home with guaranteed {returns|profit} and no experience.
This {exclusive|secret} offer expires {at midnight|in 10 minutes}. Act now!
[{CLAIM NOW|Get my reward|Start earning}]""", "https://$host/r/$token", "html stuffed both"),
    Kind("<$to>", "{Your device was hacked|I recorded you|Payment from your account}", """Hello, I have bad news.
{Months|Weeks} ago I {installed a trojan on|gained access to} your device and recorded you through your webcam.
I will send the video to all your contacts unless you pay $$1$small in bitcoin.
My wallet: bc1q$token$token. You have {48|72} hours.
Do not {reply|go to the police}, {I will know|I am watching}.""", "", "plain base64"),
    Kind("{Growth Expert|Web Consultant|Funding Desk} <$junk@$host>",
         "{Re: |}{First page of search results|Quick loan offer|Verified leads for example.com}", """{Hi|Dear owner},
I was {going through|checking} your website and found {errors|that it is not ranking} on the first page.
We offer {SEO services|a verified email list|loans at 2% interest rate} at {a very affordable price|the lowest cost}.
May I send you {a quote|our price list|a proposal}? Contact me on WhatsApp.
Reply {STOP|remove} if you are not interested.""", "", "plain both"),
)  # fmt: skip

WORDS = {
    "role": "Accounts,Facilities,Front Desk,Design Team,Project Office,Support Desk,Library,Workshop,Équipe Réseau",
    "team": "finance,the auditors,the design team,our supplier,legal,the night shift,the printers",
    "topic": "budget,roadmap,office move,hiring plan,release,audit,spring trip,training day,contract,survey results",
    "day": "Monday,Tuesday,Wednesday,Thursday,Friday,Saturday",
    "thing": "desk lamp,kettle,rain jacket,notebook,keyboard,coffee grinder,backpack,garden chair,bicycle pump",
    "shop": "bookshop,outfitters,grocer,hardware,roastery,stationer,cycles,nursery",
    "partner": "agency,university,supplier,clinic,studio,council",
    "project": "libqueue,tilemap,netprobe,buildkit",
    "module": "parser,scheduler,cache,resolver,allocator,logger",
    "to": "contact@example.com,sales@example.com,info@example.com,staff@example.com",
}
_WORDS = {name: words.split(",") for name, words in WORDS.items()}
_CHOICE = re.compile(r"\{([^{}]*)\}")
_LINK = re.compile(r"\[([^][]+)\]")


def samples(spam: bool, count: int, seed: int = 0) -> list[bytes]:
    """Distinct messages, dated at random over one quarter. A longer list starts with the shorter one of its seed."""
    rng = random.Random(f"{spam} {seed}")
    kinds = SPAM if spam else HAM
    return [_message(kinds[number % len(kinds)], rng) for number in range(count)]


def _message(kind, rng):
    values = {name: rng.choice(words) for name, words in _WORDS.items()}
    values.update(
        Shop=f"The {values['shop'].title()}",
        user=values["role"].split()[-1].lower().replace("é", "e"),
        small=str(rng.randrange(10, 100)),
        number=str(rng.randrange(100_000, 1_000_000)),
        token=f"{rng.getrandbits(72):018x}",
        junk="".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=rng.randrange(5, 11))),
        host=f"{rng.choice(('secure', 'notice', 'my'))}-{rng.randrange(1000)}.{rng.choice(('test', 'example'))}",
    )

    def fill(template):
        return Template(_CHOICE.sub(lambda choice: rng.choice(choice[1].split("|")), template)).substitute(values)

    first, *middle, last = kind.lines.split("\n")
    kept = sorted(rng.sample(range(len(middle)), len(middle) - rng.randrange(2)))
    lines = fill("\n".join([first, *(middle[place] for place in kept), last])).split("\n")
    body = _body(rng.choice(kind.shapes.split()), lines, fill(kind.link), rng)
    if attachment := fill(kind.attachment):
        media, name = attachment.split()
        content = rng.randbytes(rng.randrange(300, 6000))
        if media == "text/html":  # it is read, so it must be a page
            content = b"<form>Sign in to see the document<input type=hidden value=%b></form>" % content.hex().encode()
        data = base64.encodebytes(content).decode()
        head = f'Content-Type: {media}\nContent-Disposition: attachment; filename="{name}"\n'
        body = _multipart("mixed", [body, f"{head}Content-Transfer-Encoding: base64\n\n{data}"], rng)
    name, _, address = fill(kind.sender).partition("<")
    domain = address.partition("@")[2].rstrip(">")
    date = email.utils.formatdate(START + rng.randrange(SPAN)).replace("-0000", "+0000")
    return (
        f"Received: from mail.{domain} (mail.{domain} [198.51.100.{values['small']}])\n"
        f"\tby mx.example.com with ESMTPS id {values['number']}; {date}\n"
        f"From: {_encoded(name.strip())} <{address}\nTo: {values['to']}\nSubject: {_encoded(fill(kind.subject))}\n"
        f"Date: {date}\nMessage-ID: <{rng.getrandbits(96):024x}@{domain}>\n{fill(kind.headers)}"
        f"MIME-Version: 1.0\n{body}"
    ).encode()


def _encoded(text):
    return text if text.isascii() else f"=?utf-8?b?{base64.b64encode(text.encode()).decode()}?="


def _body(shape, lines, link, rng):
    if shape in ("plain", "base64"):
        return _text("plain", _LINK.sub(rf"\1: {link}", "\n\n".join(lines)) + "\n", shape == "base64")
    if shape == "both":
        return _multipart("alternative", [_body(half, lines, link, rng) for half in ("plain", "html")], rng)
    cell = f"padding:{rng.randrange(4, 20)}px;font-family:Helvetica,Arial,sans-serif;color:#{rng.randrange(3, 7) * 111}"
    rows = "".join(f'<tr><td style="{cell}">{line}</td></tr>\n' for line in lines)
    rows = _LINK.sub(rf'<a href="{link}">\1</a>', rows)
    if shape == "stuffed":
        rows += f'<tr><td><div style="display:none">{" ".join(rng.choices(_WORDS["topic"], k=60))}</div></td></tr>'
    page = f'<!DOCTYPE html>\n<html><body style="margin:0">\n<table width="600">\n{rows}</table>\n</body></html>\n'
    return _text("html", page, rng.random() < 0.15)


def _text(subtype, text, in_base64):
    data = base64.encodebytes(text.encode()) if in_base64 else binascii.b2a_qp(text.encode())
    encoding = "base64" if in_base64 else "quoted-printable"
    return f"Content-Type: text/{subtype}; charset=utf-8\nContent-Transfer-Encoding: {encoding}\n\n{data.decode()}"


def _multipart(subtype, parts, rng):
    boundary = f"=_{rng.getrandbits(64):016x}"
    body = "".join(f"--{boundary}\n{part}\n" for part in parts)
    return f'Content-Type: multipart/{subtype}; boundary="{boundary}"\n\n{body}--{boundary}--\n'
