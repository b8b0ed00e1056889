"""The commands in `--help`, grouped by the stage of work."""

from typing import Any

from typer.core import TyperGroup

_STAGES = {
    "Prepare the data": ("inspect", "convert", "init"),
    "Find a model": ("methods", "run", "summary", "report"),
    "Use it": ("predict", "export"),
    "Take it to a new site or season": ("pick", "validate", "update"),
}
_REST = "Other commands"


class CommandsByStage(TyperGroup):
    """Typer's own panels need rich, which takes longer to load than all the rest of `--help`."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        staged = {name for names in _STAGES.values() for name in names}
        rest = [name for name in self.commands if name not in staged]
        width = max(map(len, self.commands))
        for stage, names in {**_STAGES, _REST: rest}.items():
            with formatter.section(stage):
                formatter.write_dl(
                    [
                        (name.ljust(width), self.commands[name].get_short_help_str(limit=200))
                        for name in names
                        if name in self.commands
                    ]
                )
