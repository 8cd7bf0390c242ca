"""The Python half of the extension in src/lib.rs: it passes tensors as DLPack capsules, through ctypes."""

import ctypes
from pathlib import Path
from typing import Any

import torch

_VERSIONED = b"dltensor_versioned"
_LEGACY = b"dltensor"
# A capsule keeps only a pointer to its name, so these must live as long as the module.
_USED = {_VERSIONED: b"used_dltensor_versioned", _LEGACY: b"used_dltensor"}


def _python_api(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


_capsule_new = _python_api("PyCapsule_New", ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)
_capsule_pointer = _python_api("PyCapsule_GetPointer", ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
_capsule_is_valid = _python_api("PyCapsule_IsValid", ctypes.c_int, ctypes.py_object, ctypes.c_char_p)
_capsule_rename = _python_api("PyCapsule_SetName", ctypes.c_int, ctypes.py_object, ctypes.c_char_p)


def _take(capsule: object, name: bytes) -> int:
    """Returns the capsule's tensor, and renames the capsule so that it no longer deletes it."""
    pointer: int = _capsule_pointer(capsule, name)
    _capsule_rename(capsule, _USED[name])
    return pointer


def _check(error: bytes | None) -> None:
    if error is not None:
        raise ValueError(error.decode())


def _current() -> tuple[int, int]:
    """PyTorch's current device and stream."""
    return torch.cuda.current_device(), torch.cuda.current_stream().cuda_stream


class Extension:
    """The library at `path`. Its work goes on PyTorch's current stream."""

    def __init__(self, path: Path) -> None:
        size, pointer, single, count = ctypes.c_size_t, ctypes.c_void_p, ctypes.c_float, ctypes.c_uint32
        self._library = library = ctypes.CDLL(str(path))
        library.extension_saxpy.argtypes = [size, pointer, ctypes.c_bool, single, pointer, pointer]
        library.extension_full.argtypes = [size, pointer, count, count, single, ctypes.POINTER(pointer)]
        library.extension_saxpy.restype = library.extension_full.restype = ctypes.c_char_p
        library.extension_delete.argtypes, library.extension_delete.restype = [pointer], None
        library.extension_exercise.argtypes, library.extension_exercise.restype = [size], ctypes.c_char_p
        library.extension_bytes_in_use.argtypes = [size]
        library.extension_bytes_in_use.restype = size

    def saxpy(self, a: float, x: torch.Tensor, y: torch.Tensor, *, versioned: bool = True) -> None:
        """Queues y += a * x. The two must not overlap."""
        version, name = ((1, 0), _VERSIONED) if versioned else (None, _LEGACY)
        # Our work goes on the stream that PyTorch is using, so -1 tells it that there is nothing to wait for.
        capsules = [tensor.__dlpack__(stream=-1 if tensor.is_cuda else None, max_version=version) for tensor in (x, y)]
        _check(self._library.extension_saxpy(*_current(), versioned, a, *(_take(each, name) for each in capsules)))

    def full(self, rows: int, columns: int, value: float) -> torch.Tensor:
        """A matrix of `value`, in memory that the library allocates and later frees."""
        managed = ctypes.c_void_p()
        _check(self._library.extension_full(*_current(), rows, columns, value, ctypes.byref(managed)))
        capsule = _capsule_new(managed, _VERSIONED, None)
        try:
            return torch.from_dlpack(capsule)
        finally:
            # A consumer renames the capsule once the tensor is its own. Until then it is ours to delete.
            if _capsule_is_valid(capsule, _VERSIONED):
                self._library.extension_delete(managed)

    def exercise(self) -> None:
        """Allocates, copies, launches, waits and frees on the library's own streams, and checks the results."""
        _check(self._library.extension_exercise(torch.cuda.current_device()))

    def bytes_in_use(self) -> int:
        """The size of the library's live buffers."""
        return int(self._library.extension_bytes_in_use(torch.cuda.current_device()))
