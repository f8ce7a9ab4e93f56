import ast
import re
from pathlib import Path

from tools.cache import TOOLS


def test_the_docs_list_exactly_the_cases_that_differ_from_artemis():
    differing = {
        case.name.removeprefix("test_")
        for path in Path(__file__).parent.glob("test_*.py")
        for case in ast.parse(path.read_text()).body
        if isinstance(case, ast.FunctionDef) and "differs" in [arg.arg for arg in case.args.args]
    }
    page = (TOOLS.parent / "docs/differences.md").read_text()
    listed = re.findall(r"<!-- (\w+) -->", page)
    assert set(listed) == differing
