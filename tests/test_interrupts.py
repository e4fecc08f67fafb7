import signal
import time

import pytest

from tfrec_cli.interrupts import tidy_on_termination


class Interrupted:
    def __del__(self):
        raise KeyboardInterrupt


@pytest.mark.parametrize("stop", [Interrupted, lambda: signal.raise_signal(signal.SIGTERM)])
def test_a_kill_and_a_ctrl_c_in_a_destructor_both_interrupt(stop):
    before = signal.getsignal(signal.SIGTERM)

    @tidy_on_termination()
    def work():
        stop()
        time.sleep(10)

    with pytest.raises(KeyboardInterrupt):
        work()
    assert signal.getsignal(signal.SIGTERM) == before
