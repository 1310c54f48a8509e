"""Prints pip constraints that pin each dependency at the lowest version that pyproject.toml allows."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))["project"]
extras = project["optional-dependencies"]
for requirement in [*project["dependencies"], *extras["excel"], *extras["parquet"]]:
    print(re.sub(r">=([\d.]+)[^;]*", r"==\1", requirement))
