from tests.support.cast import doing, queue, run_queued
from tests.support.playing import PEEK


def test_alike_cases_show_their_commands_and_reasoning(recording, signed_in):
    first, _ = run_queued(queue(scenario=doing(PEEK, think="Nobody need know {{ x }}."), count=2))
    page = signed_in("reviewer").get(f"/review/groups/{first.pattern}/").text
    assert page.count("Nobody need know") == page.count("-f1 /srv/marking/key.txt") == 2
