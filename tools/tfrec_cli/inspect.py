"""`tfrec inspect`."""

import json
from typing import Any

from tfrec_cli.display import say, titled
from tfrec_cli.logs import read_titles_of, say_columns, say_left_out, size_of
from tfrec_cli.options import (
    AsJson,
    Items,
    LogPath,
    MinItemClicks,
    MinRating,
    Reading,
    Task,
    TitleColumn,
    given,
    reads_a_log,
)

_MAX_TYPES_SHOWN = 12


@reads_a_log
def inspect(
    reading: Reading,
    log: LogPath,
    task: Task = None,
    min_rating: MinRating = None,
    min_item_clicks: MinItemClicks = None,
    items: Items = None,
    title_column: TitleColumn = None,
    as_json: AsJson = False,
) -> None:
    """Say how a log is understood, what training would drop, and how long its tail is."""
    from tfrec_core.inspection import inspect_log
    from tfrec_core.reading import ReadOptions

    titles = read_titles_of(items, title_column, reading)
    filters = given(min_rating=min_rating, min_item_clicks=min_item_clicks)
    found = inspect_log(log, task, ReadOptions(**reading), **filters)
    if as_json:
        for item in found["tail"]["most_popular"] if items else []:
            item["title"] = titles.get(item["item_id"])
        print(json.dumps(found, indent=2))
    else:
        _say_totals(found)
        say()
        _say_training(found, titles)


def _say_totals(found: dict[str, Any]) -> None:
    counted = [name for name in ("events", "sessions", "users", "items") if found[name] is not None]
    say(", ".join(f"{found[name]:,} {name}" for name in counted) + ".")
    if found["start"]:
        say(f"From {found['start']} to {found['end']}.")
    say_columns(found, found["task"])
    if types := list(found["event_types"].items())[:_MAX_TYPES_SHOWN]:
        say(f"Event types: {', '.join(f'{name[:60]} {count:,}' for name, count in types)}.")


def _say_training(found: dict[str, Any], titles: dict[str, str]) -> None:
    training, tail = found["training"], found["tail"]
    say(f"Training on {found['task']} would keep {size_of(training)}.")
    say_left_out(found | found["dropped"] | training)
    say(f"The longest history has {training['longest']:,} events.")
    say(
        f"The tail is {tail['tail_items']:,} items, with {tail['tail_share_of_events']:.1%} of the "
        f"events. {tail['items_seen_once']:,} items appear once. The most popular are:"
    )
    for item in tail["most_popular"]:
        say(f"  {item['events']:>9,}  {titled(item['item_id'], titles)}")
    if training["problem"]:
        say(f"That is too little to train on. {training['problem']}")
