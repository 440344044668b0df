"""`robotrl monitor`."""

import contextlib
import sys
from typing import Annotated

from typer import Argument, Option

from robotrl.telemetry.topics import DEFAULT_ENDPOINT, Topic


def monitor(
    endpoint: Annotated[str, Argument(help="Where the run publishes.")] = DEFAULT_ENDPOINT,
    json: Annotated[bool, Option("--json", help="Print every message, as one JSON object a line.")] = False,
) -> None:
    """Follow a run's telemetry, until Ctrl-C."""
    import msgspec

    from robotrl.monitor.progress import Progress
    from robotrl.telemetry.subscriber import Subscriber

    topics = [topic for topic in Topic if json or topic != Topic.TICK]
    with (
        Subscriber(endpoint, topics) as subscriber,
        contextlib.closing(Progress(not json, watching=True)) as progress,
    ):
        print(f"Listening on {endpoint}", file=sys.stderr)
        with contextlib.suppress(KeyboardInterrupt):
            while received := subscriber.receive():
                topic, message = received
                # Whoever publishes there may be no robotrl.
                with contextlib.suppress(KeyError, TypeError, ValueError):
                    if json:
                        print(msgspec.json.encode({"topic": topic} | message).decode(), flush=True)
                    else:
                        progress.show(topic, message)
