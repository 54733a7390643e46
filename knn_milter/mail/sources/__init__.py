"""Mail on disk: message files, mboxes, Maildirs, folders, standard input and index files.

`find` and `read_index` list small, picklable items, so that other processes can `read` them.
"""

from knn_milter.mail.sources.coverage import Coverage
from knn_milter.mail.sources.finding import find, read_index
from knn_milter.mail.sources.items import Item
from knn_milter.mail.sources.reading import Mail, read

__all__ = ["Coverage", "Item", "Mail", "find", "read", "read_index"]
