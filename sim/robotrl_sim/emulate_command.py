"""`robotrl emulate`. Its imports wait until it runs, because `robotrl --help` loads this file."""

from pathlib import Path
from typing import Annotated

import typer


def emulate(
    robot: Annotated[str, typer.Argument(help="The robot on the board's pins: cartpole.")],
    link: Annotated[Path, typer.Option(help="Where to make the port, for --rig serial:PATH.")],
    config: Annotated[Path | None, typer.Argument(help="A TOML config. Only its sim table is used.")] = None,
    board: Annotated[str, typer.Option(help="The firmware's port: host.")] = "host",
    seed: Annotated[int, typer.Option(min=0, help="Seeds the plant's noise and the hand.")] = 0,
) -> None:
    """Run the firmware with a simulated robot, behind a serial port."""
    import difflib

    from robotrl.core.errors import ConfigError
    from robotrl.core.tables import parse_table, unknown_name
    from robotrl.runtime.config_file import read_config
    from robotrl_sim.settings import CartPoleSettings

    if robot != "cartpole":
        raise unknown_name("robot", robot, ["cartpole"])
    if board != "host":
        raise unknown_name("board", board, ["host"])
    tables = read_config(config) if config else {}
    # Other keys are for `learn`, but a misplaced one would silently give the default robot.
    for key in tables:
        if key in CartPoleSettings.__struct_fields__:
            raise ConfigError(f"The key {key!r} is outside any table. Put it under [sim].")
        if key != "sim" and difflib.get_close_matches(key.lower(), ["sim"], cutoff=0.8):
            raise unknown_name("table", key, ["sim"])
    table = tables.get("sim", {})
    if not isinstance(table, dict):
        raise ConfigError("`sim` must be a table. Write [sim] on a line, with its keys below.")
    settings = parse_table(CartPoleSettings, table, "sim")

    from robotrl_sim.board_server import serve
    from robotrl_sim.emulated_cartpole import CartPoleBoard

    serve(CartPoleBoard(settings, seed), link.expanduser())
