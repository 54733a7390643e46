"""Small PDFs, written out by hand."""

import zlib

_FONT = b"/Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>"


def _stream(data, entries=b""):
    packed = zlib.compress(data).hex().encode()
    return b"<<%b/Length %d/Filter[/ASCIIHexDecode/FlateDecode]>>stream\n%b\nendstream" % (entries, len(packed), packed)


def _file(objects):
    data, offsets = b"%PDF-1.4\n", []
    for number, each in enumerate(objects, 1):
        offsets.append(len(data))
        data += b"%d 0 obj\n%b\nendobj\n" % (number, each)
    table = b"".join(b"%010d 00000 n \n" % offset for offset in offsets)
    size = len(objects) + 1
    trailer = b"trailer<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n" % (size, len(data))
    return b"%bxref\n0 %d\n0000000000 65535 f \n%b%b" % (data, size, table, trailer)


def _document(text, link, more_pages, more_objects):
    annotations = b"/Annots[<</Subtype/Link/Rect[0 0 99 99]/A<</S/URI/URI(%b)>>>>]" % link if link else b""
    return _file([
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/MediaBox[0 0 600 800]/Kids[3 0 R %b]/Count %d>>" % (more_pages, 1 + bool(more_pages)),
        b"<</Type/Page/Parent 2 0 R/Contents 4 0 R/Resources<<%b>>%b>>" % (_FONT, annotations),
        _stream(b"BT /F 12 Tf 50 700 Td (%b) Tj ET" % text),
        *more_objects,
    ])  # fmt: skip


def pdf(text, link=b"", padding=0):
    return _document(text, link, b"", [b"(%b)" % (b"x" * padding)])


def endless_pdf(text):
    """Its second page draws a form 100 times, which draws another 100 times, and so on."""
    drawing = b"/X Do " * 100
    page = b"<</Type/Page/Parent 2 0 R/Contents 6 0 R/Resources<</XObject<</X 7 0 R>>>>>>"
    form = b"/Subtype/Form/BBox[0 0 9 9]/Resources<</XObject<</X %d 0 R>>>>"
    forms = [_stream(drawing, form % (number + 1)) for number in range(7, 13)]
    return _document(text, b"", b"5 0 R", [page, _stream(drawing), *forms])
