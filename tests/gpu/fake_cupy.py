"""A stand-in for the cupy module, which holds the GPU path to a device's rules without a device.

Its arrays refuse to mix with host arrays or to be passed to NumPy's functions. Its RawModule
compiles the real CUDA source as C++, and runs the launch's threads one after another.
"""

import ctypes
import subprocess
from types import SimpleNamespace

import numpy as np

_ON_HOST = """
#define __global__
#define __device__
struct Index { unsigned x; } blockIdx, blockDim, threadIdx;
extern "C" void launch(void (*kernel)(long, long, long, long, long, long, long), long blocks,
                       long threads, long* a) {
    blockDim.x = threads;
    for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x)
        for (threadIdx.x = 0; threadIdx.x < threads; ++threadIdx.x)
            kernel(a[0], a[1], a[2], a[3], a[4], a[5], a[6]);
}
"""


def _mapped(function, value):
    if isinstance(value, tuple | list):
        return (list if isinstance(value, list) else tuple)(_mapped(function, v) for v in value)
    return function(value)


def _down(value):
    if type(value) is np.ndarray:
        raise TypeError("a host array met the device")
    return value.view(np.ndarray) if isinstance(value, OnDevice) else value


def _up(value):
    return np.asarray(value).view(OnDevice) if isinstance(value, np.ndarray | np.generic) else value


def _on_device(function):
    def call(*arguments, **options):
        options = {name: _mapped(_down, value) for name, value in options.items()}
        return _mapped(_up, function(*_mapped(_down, arguments), **options))

    return call


class OnDevice(np.ndarray):
    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        return _on_device(getattr(ufunc, method))(*inputs, **options)

    def __array_function__(self, function, types, arguments, options):
        raise TypeError(f"numpy.{function.__name__} was given a device array")

    def __getitem__(self, index):
        return _up(self.view(np.ndarray)[_mapped(_down, index)])

    def __setitem__(self, index, value):
        self.view(np.ndarray)[_mapped(_down, index)] = _down(value)


class FakeCuPy:
    def __init__(self, folder, memory):
        self.folder, self.used, self.downloaded = folder, set(), 0
        self.cuda = SimpleNamespace(runtime=SimpleNamespace(memGetInfo=lambda: (memory, memory)))
        self.linalg = SimpleNamespace(eigh=_on_device(np.linalg.eigh))

    def __getattr__(self, name):
        self.used.add(name)
        found = getattr(np, name)
        if isinstance(found, type):
            return found
        call = _on_device(found)
        if isinstance(found, np.ufunc):
            call.at = _on_device(found.at)
        return call

    def asarray(self, array):
        return _up(np.array(array))

    def asnumpy(self, array):
        self.downloaded += array.size
        return np.array(_down(array))

    def RawModule(self, code):
        source, library = self.folder / "kernels.cpp", self.folder / "kernels.so"
        if not library.exists():
            source.write_text(_ON_HOST + code)
            subprocess.run(["c++", "-O2", "-shared", "-fPIC", source, "-o", library], check=True)
        compiled = ctypes.CDLL(str(library))

        def get_function(name):
            def launch(grid, block, arguments):
                words = [a.ctypes.data if isinstance(a, OnDevice) else int(a) for a in arguments]
                sizes = map(ctypes.c_long, (*grid, *block))
                compiled.launch(compiled[name], *sizes, (ctypes.c_long * 7)(*words))

            return launch

        return SimpleNamespace(get_function=get_function)
