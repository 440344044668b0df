"""`robotrl emulate`. Its imports wait until it runs, because `robotrl --help` loads this file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

if TYPE_CHECKING:
    import msgspec

    from robotrl_sim.emulated_board import EmulatedBoard

Table = TypeVar("Table", bound="msgspec.Struct")


def emulate(
    robot: Annotated[str, typer.Argument(help="The robot on the board's pins: cartpole or quadruped.")],
    link: Annotated[Path, typer.Option(help="Where to make the port, for --rig serial:PATH.")],
    config: Annotated[Path | None, typer.Argument(help="A TOML config. Only its sim table is used.")] = None,
    board: Annotated[str, typer.Option(help="The firmware's port: host.")] = "host",
    seed: Annotated[int, typer.Option(min=0, help="Seeds the plant's noise and the hand.")] = 0,
) -> None:
    """Run the firmware with a simulated robot, behind a serial port."""
    from robotrl.core.tables import unknown_name

    if robot not in _ROBOTS:
        raise unknown_name("robot", robot, _ROBOTS)
    if board != "host":
        raise unknown_name("board", board, ["host"])

    from robotrl_sim.board_server import serve

    serve(_ROBOTS[robot](config, seed), link.expanduser())


def _cartpole(config: Path | None, seed: int) -> "EmulatedBoard":
    from robotrl_sim.settings import CartPoleSettings

    settings = _sim_table(CartPoleSettings, config)

    from robotrl_sim.emulated_cartpole import CartPoleBoard

    board = CartPoleBoard(settings, seed)
    board.plant.misplace()
    return board


def _quadruped(config: Path | None, seed: int) -> "EmulatedBoard":
    from robotrl_sim.quadruped.settings import QuadrupedSettings

    settings = _sim_table(QuadrupedSettings, config)

    from robotrl_sim.emulated_quadruped import QuadrupedBoard

    return QuadrupedBoard(settings, seed)


def _sim_table(kind: type[Table], config: Path | None) -> Table:
    """The file is read as `learn` reads it, so that one config serves both."""
    from robotrl.core.errors import ConfigError
    from robotrl.core.tables import parse_table
    from robotrl.runtime.config import resolve
    from robotrl.runtime.config_file import read_config

    for key in read_config(config) if config else ():
        if key in kind.__struct_fields__:
            raise ConfigError(f"The key {key!r} is outside any table. Put it under [sim].")
    return parse_table(kind, resolve(config).tables.get("sim", {}), "sim")


_ROBOTS = {"cartpole": _cartpole, "quadruped": _quadruped}
