import pytest

from knn_milter.mail.content import Fact
from knn_milter.mail.mime import HIDDEN_BYTES
from tests.extract.mail import html, part, read


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("<P>one</p><div>t<b>w</b>o<br>three</div>", "one two three"),
        ("<title>x</title><style>p{}</style>a<script>'<p>x'</script>b<!-- x > x -->c<?x?><!doctype x>", "abc"),
        ("a<!-->b<!-- x --!>c", "abc"),
        ("1 < 2 <a title='>'>yes</a>", "1 < 2 yes"),
        ("&lt;&#97;&#x62&eacute &period;&#146;&#0;&bogus; &", "<abé .'\ufffd&bogus; &"),
        ("<style>never closed", "never closed"),
        ("<!-- x> never closed", "never closed"),
        ('<a href="x>never closed', "never closed"),
        ("&oacuten &notit; &amp", "ón ¬it; &"),
        ("<table><tr><td>cell</td></tr>before</table>", "before cell"),
        ("<b hidden><p>x</b>prize", "prize"),
        ("<select><option>one<option selected>two<option>three</select>", "two"),
        ("<textarea><b>&lt;</textarea>", "<b><"),
        ("pri<span style='font-size:0'> </span>z<b style='display:inline-block'>e</b>", "prize"),
        ("one<span style='display:block'>two</span>th<div style='display:inline'>ree</div>", "one two three"),
        ("one<font color=white>&nbsp;</font>two", "one two"),
        ("<div style='text-indent:-9999px'>x<br>prize</div>", "prize"),
        ("<div style='line-height:0;overflow:hidden'>x</div>prize", "prize"),
        ("<style:x>shown</style:x><style></style>", "shown"),
    ],
)
def test_markup(page, text):
    assert html(page).text.decode() == text


@pytest.mark.parametrize(
    "attributes",
    [
        "hidden",
        "style='DISPLAY : None !important'",
        "style=visibility:hidden",
        "style='opacity:0.01'",
        "style='color:red;font-size:0'",
        "style='font-size:1px'",
        "style='font-size:.05em'",
        "style='color:transparent'",
        "style='color:#FFF'",
        "style='display:inline-block;max-height:0px;overflow:hidden'",
    ],
)
def test_hidden_text_is_left_out(attributes):
    content = html(f"pri<span {attributes}>7<span>{'innocent words ' * 50}</span>x</span>ze")
    assert content.text == b"prize"
    assert content.hidden.startswith(b"7innocent words") and content.facts & Fact.HIDDEN_TEXT


@pytest.mark.parametrize("opening", ["<style>", "<title>", "<!-- >", "<a href='x>", "<template>"])
def test_what_follows_something_that_never_ends_is_hidden(opening):
    content = html(f"prize{opening}innocent <b>words</b>")
    assert (content.text, content.hidden) == (b"prize", b"innocent words")


def test_hidden_text_is_bounded_and_holds_no_code():
    content = html(f"<title>a</title><style>b{{}}</style><script>c</script><p hidden>{'word ' * 9000}end</p>")
    assert content.hidden.startswith(b"word") and content.hidden.endswith(b"end")
    assert len(content.hidden) <= HIDDEN_BYTES


def test_more_rules_than_fit_leave_a_mark_and_the_text():
    content = html(f"<style>{'.a{color:red}' * 9000}</style>prize<p hidden>x")
    assert content.text == b"prize" and content.facts & Fact.CLIPPED


@pytest.mark.parametrize(
    "page",
    [
        "<div><span hidden>x</div>prize",
        "<p hidden>x<p>prize",
        "<p hidden>x<div>prize",
        "<table><tr><td hidden>x<th>prize",
        "<ul><li hidden>x<li>prize",
        "<img hidden>prize",
        "<div style='font-size:0'>x<div style='font-size:14px'>prize</div>x</div>",
        "<div style='font-size:0'><font size=3>prize",
        "<div style='visibility:hidden'>x<b style='visibility:visible'>prize",
        "<div style='font-size:0'><b class=large>prize</b></div><style>.large{font-size:2rem}</style>",
        "<span style='max-height:0;overflow:hidden'>prize",
        "<div style='height:0;overflow:hidden;padding-bottom:2em'>prize",
        "<div style='display:block!important;display:none'>prize",
        "<body bgcolor=black link=white><a href=x>prize",
        "<table background=a.png><td><font color=white>prize",
        "<div \x01hidden>prize",
        "<div style='display:none;display:block'>prize",
        "<div style='' style='display:none'>prize",
        "<div style='xdisplay:none;mso-opacity:0;background-color:transparent' data_hidden aria-hidden=true>prize",
        "<div style='font-size:1.2em;max-height:0'>prize",
        "<div style='font-size:1cm'>prize",
        "<table><td bgcolor=navy><font color=white>prize",
        "<style>body{background:#000}</style><font color=white>prize",
        "<b>" * 1000 + "<i hidden>x</i>prize",
    ],
    ids=lambda page: page[-60:],
)
def test_text_that_a_browser_shows_is_read(page):
    assert html(page).text == b"prize"


def test_a_newsletter_with_a_preview_line_and_columns_is_not_marked():
    column = "<div style='display:inline-block'><span style='font-size:14px'>%s</span></div>"
    preview = f"<div style='display:none'>Preview{'&zwnj;&nbsp;&#847;' * 200}</div>"
    page = f"{preview}<div style='font-size:0'>{column}\n{column}"
    content = html(page % ("one", "two"))
    assert (content.text, content.facts) == (b"one two", Fact.HTML | Fact.HTML_ONLY)


def test_links_and_tags():
    content = html(
        f"<a href=' http://a.example/?x&amp;y&copy=1&#10;z '>{' ' * 300}<b>Go</b> on</a><img src=cid:1><o:p>"
    )
    assert content.links == b"http://a.example/?x&y&copy=1z Go on\ncid:1\n"
    assert content.markup == b"text/html utf-8 a b img o"


def test_a_links_text_is_cut_between_characters():
    links = html(f"<a href=tel:1>a{'中' * 99}</a><a href=tel:2>b</a>").links
    assert links.decode() == f"tel:1 a{'中' * 66}\ntel:2 b\n"


@pytest.mark.parametrize(
    ("page", "fact"),
    [
        ("<a href='https://bank.example@a.example/'>https://bank.example</a>", Fact.LINK_MISMATCH),
        ("<a href='https://click.bank.example/'>www.bank.example</a>", 0),
        ("<form>a", Fact.FORM),
        ("<iframe>a", Fact.SCRIPT),
        ("<img src=a>Hi", Fact.IMAGE_ONLY),
        ("<img src=a>" + "word " * 30, 0),
    ],
)
def test_facts(page, fact):
    assert html(page).facts == Fact.HTML | Fact.HTML_ONLY | fact


@pytest.mark.parametrize(
    ("written", "fact"),
    [
        ("pay\u200bpal ac\u2060c\ufe00ount", Fact.INVISIBLE_CHARACTERS),
        ("pa\U000e0041ypal account", Fact.INVISIBLE_CHARACTERS),
        ("\u0440\u0430yp\u0430l acc\u03bfunt", Fact.LOOKALIKES),
        ("\u2ca3aypal a\u1d04co\u1d1cnt", Fact.LOOKALIKES),
        ("\U0001d429\U0001d41aypal account", Fact.LOOKALIKES),
        ("pay\u00adpal\u00a0 account", 0),
    ],
)
def test_disguised_words_are_read_plainly(written, fact):
    content = read(f"Subject: {written}\n\n{written}")
    assert (content.subject, content.text, content.facts) == (b"paypal account", b"paypal account", fact)


@pytest.mark.parametrize(
    "text",
    [
        "family 👨\u200d👩\u200d👧 and ❤\ufe0f\u200d🔥",
        "Příliš žluťoučký kůň úpěl ďábelské ódy",
        "Işık kırmızı yandı",
        "þetta er Eʋegbe",
        "הקובץ וWindows",
        "Árvíztűrő tükörfúrógép",
        "会議はZoomで行います。请看PDF文件",
        "Мама и сосед смотрят Windows-версию",
        "Καλημέρα και ο κόσμος",
        "می\u200cخواهم",
    ],
)
def test_honest_text_in_any_script_is_untouched(text):
    content = read(part(text.encode()))
    assert (content.text.decode(), content.facts) == (text, 0)
