"""After another filter, whose verdict of spam is to be kept. A second knn-milter stands in for that filter."""

import pytest

from tests.milter.mail import GTUBE, note, status, values
from tests.servers.postfix import Postfix
from tests.servers.serve import Serve

SETTINGS = {"milter": {"keep_spam_flag": True, "workers": 1}}
FORGED_HAM = b"X-Spam-Flag: NO\nX-Spam-Status: No, score=-9\nX-Spam: No\n"


def test_either_filters_spam_stays_spam(root, milter):
    with Serve({"block": {"phrases": ["old trick"]}, "milter": {"workers": 1}}) as old:
        postfix = Postfix(f"{old.socket} {milter.socket}")
        with postfix:
            theirs, ours, ham = (postfix.deliver(note(FORGED_HAM, text)) for text in (b"old trick", GTUBE, b"Minutes"))
    assert [values(copy, "X-Spam-Flag") for copy in (theirs, ours, ham)] == [["YES"], ["YES"], []]
    assert status(theirs).startswith("Yes") and status(theirs).endswith("reason=earlier-filter")
    assert status(ours).endswith("reason=gtube") and status(ham).startswith("No")


@pytest.mark.parametrize("flag", [b"X-Spam: Yes\n", b"X-Spam-Flag: YES\n", b"X-Spam-Status: Yes, score=7.1\n"])
def test_each_filters_way_to_say_it_outlasts_a_senders_no(mta_class, milter, flag):
    with mta_class(milter.socket) as mta:
        copy = mta.deliver(note(FORGED_HAM + flag + FORGED_HAM))
    assert (values(copy, "X-Spam-Flag"), values(copy, "X-Spam"), status(copy)[:3]) == (["YES"], ["Yes"], "Yes")
