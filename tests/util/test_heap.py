import subprocess
import sys

import pytest
from helpers import ROOT

SCRIPT = """
import atexit, gc, sys, types
from zhner.util.heap import freeze_heap
sys.modules.update({name: types.ModuleType(name) for name in sys.argv[1:]})
atexit.register(lambda: print(gc.get_freeze_count() > 0))
freeze_heap()
"""


@pytest.mark.parametrize(("modules", "expected"), [([], "True"), (["torch"], "False")])
def test_objects_stay_frozen_at_exit_unless_pytorch_would_report_them(modules, expected):
    assert subprocess.check_output([sys.executable, "-c", SCRIPT, *modules], cwd=ROOT, text=True).strip() == expected
