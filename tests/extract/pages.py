"""Random pages, full of ways to hide text and to seem to. Each word is different: w1, w2 and so on."""

import itertools

_HIDING = """
display:none|DISPLAY : NONE|display:/**/none|d\\69splay:n\\one|display&#58;none|visibility:hidden|visibility:collapse
opacity:0|opacity:1%|opacity:calc(1 - 1)|filter:opacity(0)|font-size:0|font-size:1px|font-size:.1rem|font-size:1
font:0/0 a|font:bold 1pt serif|font-size:calc(2px * 0)|color:#fff|color:#FEFEFE|color:white|color:snow|color:ffffff
color:rgb(255,255,255)|color:rgb(100% 100% 100%)|color:hsl(0,0%,99%)|color:rgba(0,0,0,0)|color:#0000|color:transparent
color:hwb(0 100% 0%)|color:oklch(1 0 0)|color:color(srgb 1 1 1)|-webkit-text-fill-color:transparent
color:#246;background:#224466|background-color:currentcolor|background:black|color:red;background:hsl(0 100% 50%)
position:absolute;left:-9999px|position:fixed;top:-999em|position:relative;left:-200vw|position:absolute;right:9999px
position:absolute;clip:rect(0,0,0,0)|position:absolute;clip:rect(1px 1px 1px 1px)|clip-path:inset(50%)
clip-path:circle(0)|max-height:0;overflow:hidden|height:1px;overflow-y:scroll|width:0;overflow:hidden
transform:scale(0)|transform:translateX(-9999px)|transform:scaleY(0)|scale:0|content-visibility:hidden
display:var(--a)|--a:none|--b:#fff;color:var(--b)|opacity:var(--c, 0)|zoom:.01;font-size:9px
"""
_SHOWING = """
display:block|display:inline|display:inline-block|display:contents|display:initial|display:revert|visibility:visible
opacity:1|opacity:.9|font-size:14px|font-size:medium|font:12px serif|font-size:initial|color:#000|color:navy
color:inherit|color:unset|color:initial|background:#fff|background:none|background-color:#000080|background:url(a)
color:#fff;background:#333|color:#fff;text-shadow:0 0 2px #000|position:static|overflow:visible|max-height:none
height:auto|max-height:0|overflow:hidden|left:-9999px|clip:rect(0,0,0,0)|transform:none|all:unset|--a:block
/*;display:none;*/|a:";display:none;"|a:url(;display:none;)|a:(;display:none;)|display:nonee|display:none none
dis/**/play:none|xdisplay:none|display:"none"|mso-hide:all|color:#ffff0|font-size:-1px|font:0|opacity:0px|color:#888
"""
_SELECTORS = """
.a|.b|.A|#c|div|p|span|b|td|a|div.a|.a.b|div .a|div>.b|.a+*|.a~p|p,.b|.a .b span|[title]|[title=x]|[title^='x' i]
[class~=b]|[class*=a]|p:first-child|span:last-child|div:nth-child(2n+1)|b:only-of-type|div:not(.a)|:is(.a,#c)
:where(.b)|a:link|a:hover|.a::before|.a,:bogus|.a,,.b|.\\61|body>div|:root .b|.a/**/.b|table .a|1a,.b
"""
_GROUPS = """
@media screen|@media print|@media (max-width:600px)|@media only screen and (min-width:601px)|@media not print
@media (width<=1px)|@media (min-width:1px),print|@media (prefers-color-scheme:dark)|@media (300px<width<400px)
@supports (display:grid)|@supports not (display:grid)|@font-face|@bogus
"""
_ATTRIBUTES = """
class=a|class=b|class='b a'|id=c|title=x|title=XY|hidden|aria-hidden=true|bgcolor=black|bgcolor=#fff|color=white
color=#fefefe|color=fffffz|color=red|size=2|href=x|open|title='>'|/
"""
_DOCTYPES = ("", "<!DOCTYPE html>", '<!DOCTYPE HTML PUBLIC "-//W3C//DTD HTML 4.01 Transitional//EN">')
_COMMON_TAGS = "div|div|div|span|span|p|b|i|a|font"
_RARE_TAGS = """
table|tr|td|td|th|tbody|caption|ul|li|li|dl|dd|h1|h2|center|form|section|x-y|o:p|button|template|details|summary
noscript|dialog|video|head|nobr|blockquote
"""
_SCRAPS = """
<br>|</br>|</p>|<hr>|<!-- %s -->|<!--> %s |<!-- -- > %s --!>|<?%s?>|<![CDATA[ %s ]]>|<title>%s</title>|</ %s>
<script>'<p>%s'</script>|<iframe>%s</iframe>|<noembed>%s</noembed>|<xmp><b hidden> %s </xmp>|<svg> %s </svg>
<svg><desc>%s</desc></svg>|<svg/>|<table><tr><td>|</td></tr></table>|</body>|<body text=#333>
"""


def _choices(text):
    return text.strip().replace("\n", "|").split("|")


class _Writer:
    def __init__(self, rng):
        self.rng, self.numbers = rng, itertools.count(1)

    def pick(self, text):
        return self.rng.choice(_choices(text))

    def word(self):
        return f" w{next(self.numbers)} "

    def declarations(self):
        kinds = self.rng.choices((_HIDING, _SHOWING), (2, 3), k=self.rng.choice((1, 1, 2)))
        return ";".join(self.pick(kind) + self.rng.choice(("", "", "", "", " !important")) for kind in kinds)

    def rule(self):
        rule = f"{self.pick(_SELECTORS)}{{{self.declarations()}}}"
        return f"{self.pick(_GROUPS)}{{{rule}}}" if self.rng.random() < 0.3 else rule

    def sheet(self):
        attribute = self.rng.choice(("", "", "", "", " media=print", " type=text/css", " type=a"))
        return f"<style{attribute}>{' '.join(self.rule() for _ in range(self.rng.randrange(5)))}</style>"

    def element(self, depth):
        tag = self.pick(_COMMON_TAGS if self.rng.random() < 0.65 else _RARE_TAGS)
        attributes = [self.pick(_ATTRIBUTES) for _ in range(self.rng.choice((0, 1, 1, 2)))]
        if self.rng.random() < 0.4:
            attributes.append(f"style='{self.declarations()}'")
        end = self.rng.choices((f"</{tag}>", "", f"</{self.pick(_COMMON_TAGS)}>"), (8, 1, 1))[0]
        return f"<{tag} {' '.join(attributes)}>{self.content(depth + 1)}{end}"

    def content(self, depth):
        pieces = []
        for _ in range(self.rng.randint(1, 3) + 2 * (depth == 0)):
            draw = self.rng.random()
            if draw < 0.5 and depth < 3:
                pieces.append(self.element(depth))
            elif draw > 0.92:
                pieces.append(self.pick(_SCRAPS).replace("%s", self.word()))
            else:
                pieces.append(self.word())
        return "".join(pieces)


def random_page(rng):
    writer = _Writer(rng)
    return rng.choice(_DOCTYPES) + writer.sheet() + writer.content(0) + (writer.sheet() if rng.random() < 0.3 else "")
