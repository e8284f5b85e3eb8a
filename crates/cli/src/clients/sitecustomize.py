"""Points cuda.bindings.runtime at warplift, and then runs the sitecustomize that this one hides.

That package holds a static CUDA runtime with no symbols, which cannot be patched. Its modules reach
the runtime through a table of function pointers, so the table is changed as it is imported.

Every Python under warplift runs this file, so it imports nothing until it must.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

TABLE_MODULE = "cuda.bindings.cyruntime"


def redirect(table: "dict[str, object]") -> None:
    import ctypes

    prototype = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)
    set_pointer = prototype(("PyCapsule_SetPointer", ctypes.pythonapi))
    shim = ctypes.CDLL("libcuda.so.1")
    release = sys.modules["cuda.bindings"].__version__.split(".")[0]
    per_thread = os.environ.get("CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM", "0") != "0"
    streams = ["_ptsz", "_ptds", ""] if per_thread else [""]
    # CUDA 12's header gives some names their second form, and CUDA 13 changed others.
    forms = ["_v2", "_cuda12", ""] if release == "12" else [""]
    for name, capsule in table.items():
        renamed = [form for form in forms if name + form not in table or not form]
        symbols = [name + form + stream for form in renamed for stream in streams]
        found = [getattr(shim, symbol) for symbol in symbols if hasattr(shim, symbol)]
        if found and name.startswith("cuda"):
            set_pointer(capsule, ctypes.cast(found[0], ctypes.c_void_p))


class TableFinder:
    """Finds the module as Python would, and redirects its table once it has run."""

    def find_spec(
        self, name: str, path: "Sequence[str] | None", target: object = None
    ) -> "ModuleSpec | None":
        if name != TABLE_MODULE:
            return None
        from importlib.machinery import ExtensionFileLoader, PathFinder

        class Loader(ExtensionFileLoader):
            def exec_module(self, module: "ModuleType") -> None:
                ExtensionFileLoader.exec_module(self, module)
                redirect(module.__pyx_capi__)

        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin:
            spec.loader = Loader(name, spec.origin)
        return spec


def run_hidden_sitecustomize() -> None:
    folder = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    own = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, own)


sys.meta_path.insert(0, TableFinder())
run_hidden_sitecustomize()
