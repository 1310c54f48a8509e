"""Turns option sets into flags, so that an option is declared once."""

import inspect
from collections.abc import Callable
from dataclasses import Field, fields
from functools import wraps
from typing import Annotated, Any

import typer

from pppl.errors import Option
from pppl.options import OptionSet, flag


def as_flag(option: Option) -> str:
    """An option in a message, as it is typed on the command line."""
    name = {"model": "-m", "output": "-o"}.get(option.name) or flag(option.name)
    if option.value is False:
        return flag(f"no_{option.name}")
    return name if option.value is None or option.value is True else f"{name} {option.value}"


def _parameter(declared: Field[Any], panel: str, environment: str | None) -> inspect.Parameter:
    details = declared.metadata
    option = typer.Option(
        *details.get("flags", [flag(declared.name)]),
        help=details["description"],
        rich_help_panel=panel,
        metavar=" " if declared.type in (bool, bool | None) else None,
        show_default=declared.default not in (None, False, "", ()),
        envvar=environment and f"{environment}{declared.name.upper()}",
    )
    annotation = Annotated[declared.type, option]  # type: ignore[name-defined]
    return inspect.Parameter(
        declared.name, inspect.Parameter.KEYWORD_ONLY, default=declared.default, annotation=annotation
    )


def with_flags(command: Callable[..., int | None], environment: str | None = None) -> Callable[..., None]:
    """Each parameter that is an `OptionSet` becomes its fields. The command returns the exit status.

    With `environment`, a flag can also be set by a variable with that prefix.
    """
    parameters, sets = [], {}
    for parameter in inspect.signature(command).parameters.values():
        kind = parameter.annotation
        if inspect.isclass(kind) and issubclass(kind, OptionSet):
            sets[parameter.name] = kind
            panel = (kind.__doc__ or "").rstrip(".")
            parameters += [_parameter(declared, panel, environment) for declared in fields(kind)]
        else:
            parameters.append(parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY))

    @wraps(command)
    def expanded(**given: Any) -> None:
        built = {name: kind.take(given) for name, kind in sets.items()}
        raise typer.Exit(command(**built, **given) or 0)

    expanded.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return expanded
