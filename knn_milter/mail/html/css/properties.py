"""The properties that can hide text, and their keywords."""

from knn_milter.native.keys import Table, table

(
    DISPLAY, VISIBILITY, CONTENT_VISIBILITY, OPACITY, FILTER_OPACITY,
    COLOR, FILL_COLOR, TEXT_SHADOW, TEXT_STROKE, BACKGROUND_COLOR, BACKGROUND_IMAGE, BACKGROUND_CLIP,
    FONT_SIZE, LINE_HEIGHT, ZOOM, SCALE, TRANSFORM_SCALE,
    POSITION, FLOAT, OVERFLOW_X, OVERFLOW_Y, CLIP, CLIP_PATH,
    # Lengths that may be negative
    TRANSLATE_X, TRANSLATE_Y, TRANSFORM_X, TRANSFORM_Y, TOP, RIGHT, BOTTOM, LEFT, MARGIN_TOP, MARGIN_LEFT, TEXT_INDENT,
    # Lengths that may not
    WIDTH, HEIGHT, MAX_WIDTH, MAX_HEIGHT, MIN_WIDTH, MIN_HEIGHT, PADDING_RIGHT, PADDING_BOTTOM,
    COUNT,
    # Shorthands for several of those
    ALL, BACKGROUND, FONT, INSET, MARGIN, OVERFLOW, PADDING, TRANSFORM, TRANSLATE,
    CUSTOM,  # a variable
) = range(53)  # fmt: skip

BY_NAME = table({
    "display": DISPLAY, "visibility": VISIBILITY, "content-visibility": CONTENT_VISIBILITY,
    "opacity": OPACITY, "-webkit-opacity": OPACITY, "filter": FILTER_OPACITY, "-webkit-filter": FILTER_OPACITY,
    "color": COLOR, "-webkit-text-fill-color": FILL_COLOR, "text-shadow": TEXT_SHADOW,
    "-webkit-text-stroke": TEXT_STROKE, "-webkit-text-stroke-width": TEXT_STROKE,
    "background": BACKGROUND, "background-color": BACKGROUND_COLOR, "background-image": BACKGROUND_IMAGE,
    "background-clip": BACKGROUND_CLIP, "-webkit-background-clip": BACKGROUND_CLIP,
    "font": FONT, "font-size": FONT_SIZE, "line-height": LINE_HEIGHT, "zoom": ZOOM, "scale": SCALE,
    "transform": TRANSFORM, "-webkit-transform": TRANSFORM, "translate": TRANSLATE,
    "position": POSITION, "float": FLOAT, "overflow": OVERFLOW, "overflow-x": OVERFLOW_X, "overflow-y": OVERFLOW_Y,
    "clip": CLIP, "clip-path": CLIP_PATH, "-webkit-clip-path": CLIP_PATH,
    "inset": INSET, "top": TOP, "right": RIGHT, "bottom": BOTTOM, "left": LEFT, "text-indent": TEXT_INDENT,
    "margin": MARGIN, "margin-top": MARGIN_TOP, "margin-left": MARGIN_LEFT, "margin-inline-start": MARGIN_LEFT,
    "width": WIDTH, "max-width": MAX_WIDTH, "min-width": MIN_WIDTH, "inline-size": WIDTH, "max-inline-size": MAX_WIDTH,
    "height": HEIGHT, "max-height": MAX_HEIGHT, "min-height": MIN_HEIGHT, "block-size": HEIGHT,
    "max-block-size": MAX_HEIGHT, "padding": PADDING, "padding-right": PADDING_RIGHT, "padding-bottom": PADDING_BOTTOM,
    "all": ALL,
})  # fmt: skip


def _bits(*properties: int) -> int:
    return sum(1 << each for each in properties)


INHERITED = _bits(VISIBILITY, COLOR, FILL_COLOR, TEXT_SHADOW, TEXT_STROKE, FONT_SIZE, LINE_HEIGHT, TEXT_INDENT)
PAINTING = _bits(OPACITY, FILTER_OPACITY, BACKGROUND_COLOR, BACKGROUND_IMAGE)
MOVING = _bits(POSITION, ZOOM, SCALE, TRANSFORM_SCALE, *range(TRANSLATE_X, WIDTH))
CLIPPING = _bits(OVERFLOW_X, OVERFLOW_Y, CLIP, CLIP_PATH, CONTENT_VISIBILITY)
# What each shorthand sets, from ALL on.
LONGHANDS = (
    _bits(*range(COUNT)),
    _bits(BACKGROUND_COLOR, BACKGROUND_IMAGE, BACKGROUND_CLIP),
    _bits(FONT_SIZE, LINE_HEIGHT),
    _bits(TOP, RIGHT, BOTTOM, LEFT),
    _bits(MARGIN_TOP, MARGIN_LEFT),
    _bits(OVERFLOW_X, OVERFLOW_Y),
    _bits(PADDING_RIGHT, PADDING_BOTTOM),
    _bits(TRANSFORM_SCALE, TRANSFORM_X, TRANSFORM_Y),
    _bits(TRANSLATE_X, TRANSLATE_Y),
)


def choices(keywords: dict[int, str]) -> Table:
    return table({word: choice for choice, words in keywords.items() for word in words.split()})


# A property's first choice is its initial value.
NO, YES = range(2)
INLINE, CONTENTS, INLINE_BLOCK, INLINE_FLEX, BLOCK, FLEX, TABLE, UNDISPLAYED = range(8)
STATIC, RELATIVE, ABSOLUTE, FIXED = range(4)

DISPLAYS = choices({
    INLINE: "inline ruby ruby-text math",
    CONTENTS: "contents",
    INLINE_BLOCK: "inline-block",
    INLINE_FLEX: "inline-flex inline-grid -webkit-inline-box -webkit-inline-flex",
    BLOCK: "block flow flow-root list-item table-caption",
    FLEX: "flex grid -webkit-box -webkit-flex",
    TABLE: "table inline-table table-cell table-row table-row-group table-header-group table-footer-group",
    UNDISPLAYED: "none table-column table-column-group",
})  # fmt: skip
POSITIONS = choices({STATIC: "static", RELATIVE: "relative sticky", ABSOLUTE: "absolute", FIXED: "fixed"})
HIDES = choices({NO: "visible", YES: "hidden collapse"})
HIDES_CONTENT = choices({NO: "visible auto", YES: "hidden"})
CLIPS = choices({NO: "visible", YES: "hidden clip scroll auto overlay"})
FLOATS = choices({NO: "none", YES: "left right inline-start inline-end"})
PAINTS_TEXT = choices({NO: "border-box padding-box content-box", YES: "text"})
