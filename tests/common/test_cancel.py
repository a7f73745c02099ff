import signal
from contextlib import closing

from director.common.cancel import Cancel


def test_a_token_made_anew_hears_only_of_the_trips_while_it_is_open():
    with closing(Cancel()) as cancel:
        cancel.trip()
        with cancel.anew() as later:
            later.check()
            cancel.trip(signal.SIGTERM)
        cancel.trip()
    assert (len(cancel.signals), later.signals) == (3, [signal.SIGTERM])
