import pytest

from capped import run_capped


def test_a_process_within_its_caps_gives_its_code_and_output():
    done = run_capped("-c", "import sys; print('out'); sys.exit('why')")
    assert (done.returncode, done.stdout.strip(), done.stderr.strip()) == (1, "out", "why")


def test_a_process_past_either_cap_fails_the_test():
    with pytest.raises(AssertionError, match="MB, over the cap"):
        run_capped("-c", "import time; held = b'x' * 200_000_000; time.sleep(60)", megabytes=100)
    with pytest.raises(AssertionError, match="processor time"):
        run_capped("-c", "while True: pass", seconds=0.3)
