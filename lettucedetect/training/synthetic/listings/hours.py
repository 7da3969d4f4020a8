"""A week of opening hours, and what an answer might say of it."""

import random
from itertools import groupby

from lettucedetect.training.synthetic.writing import listed, marked, phrases, write

DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

Hours = tuple[int, int]  # Opening and closing, in minutes from midnight.
Week = dict[str, Hours]


def invent(rng: random.Random) -> Week:
    opens = rng.choice([6, 7, 7, 8, 9, 10, 11, 11, 11, 12, 16, 17]) * 60 + rng.choice([0, 0, 30])
    closes = rng.randint(max(14, opens // 60 + 4), 24) * 60 + rng.choice([0, 0, 0, 30])
    week = dict.fromkeys(DAYS, (opens, closes))
    for days in rng.sample([DAYS[4:6], DAYS[5:], DAYS[6:], (rng.choice(DAYS),)], rng.choice([0, 1, 1, 2])):
        earlier, later = rng.choice([(0, 60), (0, 30), (0, -60), (60, 0), (-60, 0), (60, -120), (0, 120)])
        week |= dict.fromkeys(days, (opens + earlier, closes + later))
    closed = rng.choice([(), (), (), (), DAYS[:1], DAYS[:2], DAYS[6:], DAYS[5:], (rng.choice(DAYS),)])
    return {day: hours for day, hours in week.items() if day not in closed}


def as_record(week: Week, rng: random.Random) -> dict[str, str]:
    form = rng.choice(["{}:{}", "{}:{}", "{}:{}", "{:02}:{:02}"])
    return {day: "-".join(form.format(at // 60 % 24, at % 60) for at in hours) for day, hours in week.items()}


def describe(week: Week, rng: random.Random, subject: str) -> str:
    """One sentence. An empty week is one whose hours are not known."""
    say, style, roll = phrases("listings/phrases")["hours"], rng.randrange(5), rng.random()
    if not week:
        if roll < 0.6:
            return write(say["unknown"], rng)
        return marked(describe(invent(rng), rng, subject)[:-1]) + "."

    def times(hours: Hours, wrong: tuple[bool, bool] = (False, False)) -> str:
        opens, closes = (marked(_clock(at, style), bad) for at, bad in zip(hours, wrong, strict=True))
        return f"{opens} to {closes}"

    usual = max(week.values(), key=list(week.values()).count)
    varies = len(set(week.values())) > 1
    every_day = marked(write(say["every_day"], rng), len(week) < 7)
    if roll < 0.15:
        return write(say["varying" if varies else "open"], rng, subject=subject, days=every_day)
    if roll < 0.35:  # The commonest real mistake: one day's hours for the whole week.
        claim = write(say["stretch"], rng, days=every_day, times=times(usual))
        return write(say["open"], rng, subject=subject, days=marked(claim, varies))

    stretches = []
    for hours, group in groupby(DAYS, week.get):
        days = list(group)
        if hours is None:
            continue
        slip, wrong = rng.random(), (False, False)
        if slip < 0.1:
            wrong = (slip < 0.04, slip >= 0.04)
            shift = rng.choice([-120, -60, -30, 30, 60, 120])
            hours = (hours[0] + shift, hours[1]) if wrong[0] else (hours[0], hours[1] + shift)
        longer = slip > 0.92 and days[-1] != DAYS[-1]
        days += [DAYS[DAYS.index(days[-1]) + 1]] if longer else []
        named = marked(_days(days, rng), longer)
        stretches.append(write(say["stretch"], rng, days=named, times=times(hours, wrong)))
    sentence = write(say["open"], rng, subject=subject, days=listed(stretches[:3], "and", rng))
    closed = [day for day in DAYS if day not in week]
    if rng.random() < (0.5 if closed else 0.06):
        days_off = listed(closed or [rng.choice(DAYS)], "and", rng)
        sentence = f"{sentence[:-1]}, and {marked(write(say['closed'], rng, days=days_off), not closed)}."
    return sentence


def _days(days: list[str], rng: random.Random) -> str:
    nickname = {DAYS[:5]: "on weekdays", DAYS[5:]: "on weekends", DAYS: "every day"}.get(tuple(days))
    if nickname and rng.random() < 0.4:
        return nickname
    if len(days) > 2:
        return write("[|from ]$first [to|through] $last", rng, first=days[0], last=days[-1])
    plural = rng.choice(["", "s"])
    return "on " + " and ".join(day + plural for day in days)


def _clock(at: int, style: int) -> str:
    hour, minute = at // 60 % 24, at % 60
    if style == 0:
        return f"{hour}:{minute:02}"
    half = ("", " AM", " AM", " am", "am")[style]
    minutes = f":{minute:02}" if minute or style in (1, 3) else ""
    return f"{hour % 12 or 12}{minutes}{half.replace('A', 'P').replace('a', 'p') if hour >= 12 else half}"
