"""What has been spent on each local day."""

import time

from shiftgear.state.database import State


def add_spend(state: State, usd: float, now: float) -> None:
    state.execute(
        "INSERT INTO spend VALUES (?, ?) ON CONFLICT (day) DO UPDATE SET usd = usd + excluded.usd",
        (_day(now), usd),
    )


def spent(state: State, now: float) -> tuple[float, float]:
    """Today's spend, and this month's."""
    today = _day(now)
    query = "SELECT day, usd FROM spend WHERE day BETWEEN ? AND ?"
    days = {row["day"]: row["usd"] for row in state.rows(query, (today[:8], f"{today[:8]}31"))}
    return days.get(today, 0), sum(days.values())


def _day(moment: float) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(moment))
