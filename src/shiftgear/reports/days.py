"""Local calendar days."""

from datetime import date, datetime, time, timedelta


def day_of(moment: float) -> date:
    return date.fromtimestamp(moment)


def start_of(day: date) -> float:
    return datetime.combine(day, time()).timestamp()


def end_of(day: date) -> float:
    return start_of(day + timedelta(days=1))
