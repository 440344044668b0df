"""The `[walk]` table."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from robotrl.core.legs import Leg

WALK = "walk"


class WalkSettings(msgspec.Struct, frozen=True, kw_only=True):
    """docs/quadruped.md explains each key."""

    seconds: Annotated[float, Meta(ge=1.5, le=120)] = 3.0
    back: Literal["walk", "hand"] = "walk"
    track: Annotated[float, Meta(gt=0, le=1000)] | None = None
    legs: tuple[Leg, ...] = ()
    # What the rig last said of its legs. A run keeps it for rigs that cannot say.
    rig_legs: tuple[Leg, ...] = ()
