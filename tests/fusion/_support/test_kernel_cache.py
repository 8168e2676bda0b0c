import shutil

from support.commands import execute
from support.servers import CHECKOUT

HELPER = "from fusion._support.compiled import kernel\n@kernel()\ndef step(): return {}"
CALLER = """
from fusion._support.compiled import kernel
from fusion.helper import step
@kernel()
def twice(): return 2 * step()
"""
PROBE = """
from fusion._support.compiled import is_first_use
from fusion.caller import twice
print(is_first_use(), twice(), len(twice.stats.cache_hits))
"""


def test_copies_of_the_same_code_share_kernels_until_a_helper_changes(tmp_path):
    def result_and_hits(copy, step):
        package = tmp_path / copy / "fusion"
        (package / "_support").mkdir(parents=True, exist_ok=True)
        for name in ("compiled.py", "kernel_cache.py"):
            shutil.copy(CHECKOUT / "fusion/_support" / name, package / "_support")
        for name, code in {"__init__": "", "helper": HELPER.format(step), "caller": CALLER}.items():
            (package / f"{name}.py").write_text(code)
        (package / "unrelated.py").write_text(f"# {copy}")
        kernels = str(tmp_path / "kernels")
        return execute("python", "-c", PROBE, cwd=package.parent, NUMBA_CACHE_DIR=kernels).stdout

    assert result_and_hits("installed", 1) == "True 2 0\n"
    assert result_and_hits("uploaded", 1) == "False 2 1\n"
    assert result_and_hits("installed", 10) == "True 20 0\n"
