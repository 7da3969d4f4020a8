"""Imports go one way, as docs/architecture.md says."""

import ast
from pathlib import Path

import lettucedetect

LAYERS = [
    {"schema", "wording"},
    {"checks", "messages"},
    {"passages"},
    {"prompts", "inputs", "outcomes"},
    {"engine", "files", "sentences"},
    {"rules"},
    {"detectors", "redaction", "datasets", "evaluation"},
    {"models"},
    {"training"},
    {"jobs", "serving"},
    {"cli"},
    {"__main__", "__init__"},
]


def test_a_layer_imports_only_itself_and_lower_ones():
    height = {name: at for at, names in enumerate(LAYERS) for name in names}
    root, upward = Path(lettucedetect.__file__).parent, []
    for path in root.rglob("*.py"):
        package = path.relative_to(root).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("lettucedetect"):
                used = {f"{node.module}.{alias.name}".split(".")[1] for alias in node.names} - {
                    package,
                    "__version__",
                }
                upward += [(path.name, name) for name in used if height[name] >= height[package]]
    assert upward == []
