"""What a reader sees of HTML, as a browser would show it, in time and memory that grow only with its size.

`parsing` builds a tree, `css.rules` reads the style sheets, and `walking` applies them and collects the text. These
are our own because HTML libraries set no bounds on badly nested tags, stop short of styling, and take longer to parse
a newsletter than all the rest of its scan.
"""

from knn_milter.mail.html.page import read_page

__all__ = ["read_page"]
