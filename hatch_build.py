"""Put Plotly's script into the wheel. The console needs those 5 MB, and not the other 60 of its Python package."""

from importlib.metadata import distribution
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PlotlyScript(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        for file in distribution("plotly").files or ():
            if file.name in ("plotly.min.js", "LICENSE.txt"):
                build_data["force_include"][str(file.locate())] = f"lunecut/plotly/{file.name}"
