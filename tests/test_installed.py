"""What needs the package's own data files, through the executable. CI runs it on two Pythons."""

from support.home import EASY, HARD


def test_the_judge_ask_completion_and_a_bundled_flow_work(home, provider):
    assert home.spawn("judge", HARD).ok == "smart"
    home.configure(provider, keys="ab")
    assert home.spawn("ask", EASY).ok == "ok"
    assert home.spawn("completion", "install", "bash").code == 0
    assert home.spawn("__complete", "bash", "shiftgear keys use local b", "b").ok.endswith("\nb")
    assert home.spawn("flow", "run", "risks", EASY).ok == "ok"
    assert home.spawn("replay", "--html", "page.html").code == 0
