"""Opening the config, the state and the router for a command."""

from msgspec.structs import replace
from typer._click.globals import get_current_context

from shiftgear.base.terms import GEARS
from shiftgear.cli import terminal
from shiftgear.cli.options import one_of, shared
from shiftgear.config.load import load_config
from shiftgear.config.schema import Config
from shiftgear.routing.router import Router
from shiftgear.state.database import State


def open_config(gear: str | None = None) -> Config:
    chosen = one_of("--gear", gear, GEARS)
    config = load_config(shared.config_file)
    return replace(config, routing=replace(config.routing, gear=chosen)) if chosen else config


def open_state() -> State:
    """Closed when the command ends."""
    state = State()
    get_current_context().call_on_close(state.close)
    return state


def open_router(gear: str | None = None, credential: str | None = None) -> Router:
    router = Router(open_config(gear), open_state(), terminal.note)
    router.gear_forced = gear is not None
    get_current_context().call_on_close(router.close)
    return router
