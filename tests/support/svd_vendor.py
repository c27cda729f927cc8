"""A stand-in for cuBLAS and cuSOLVER on the emulator, in NumPy, so that the code around them runs with no
GPU. A process keeps the first vendor library that it loads, so only a child process should install it."""

import collections
import ctypes
import os
import subprocess
import tempfile

import numpy as np

from .driver import EMULATOR, Driver
from .target import Target

#: Every parameter is an integer or a pointer, so one signature with enough of them forwards any call.
_WORDS = [f"a{i}" for i in range(24)]
_FORWARD = 'int NAME({}) {{ long words[] = {{{}}}; return dispatch("NAME", words); }}\n'.format(
    ", ".join(f"long {word}" for word in _WORDS), ", ".join(_WORDS)
)
_DISPATCH = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.POINTER(ctypes.c_uint64))
_KINDS = {1: np.float64, 5: np.complex128, "D": np.float64, "Z": np.complex128}
_kept = []
_RAISED = ctypes.c_uint32(1)
#: How a routine's next calls go wrong, by its name. "fails" returns EXECUTION_FAILED, "reports" sets the
#: first status, "skews" returns first vectors that are not orthogonal, and "wears" costs them a few bits of
#: orthogonality. None lets a call be.
mishaps = collections.defaultdict(list)


class _ExecutionFailed(Exception):
    pass


def _suffer(name, vectors, status):
    mishap = mishaps[name].pop(0) if mishaps[name] else None
    if mishap == "skews":
        vectors[:, -1] += 5e-3 * vectors[:, -2]
    elif mishap == "wears":
        vectors += 40 * np.finfo(float).eps * vectors.sum(1, keepdims=True)
    elif mishap:
        vectors[...] = np.nan
        if mishap == "fails":
            raise _ExecutionFailed
        status[0] = 1


def _get_vector(n, size, x, _, y, *_rest):
    """As late as CUDA allows: the copy waits on a held stream until something waits for that."""
    driver, pointer = ctypes.CDLL(EMULATOR / "libcuda.so.1"), ctypes.c_void_p
    driver.cuStreamWaitValue32_v2(None, ctypes.byref(_RAISED), 1, 0)
    driver.cuMemcpyAsync(pointer(y), pointer(x), ctypes.c_size_t(_int(n) * _int(size)), None)


def _int(word):
    return word & 0xFFFFFFFF


def _array(address, dtype, count):
    return np.frombuffer((ctypes.c_char * (count * np.dtype(dtype).itemsize)).from_address(address), dtype)


def _matrices(address, dtype, rows, columns, leading, count=1, pitch=0):
    rows, columns, leading, count, size = (
        *map(_int, (rows, columns, leading, count)),
        np.dtype(dtype).itemsize,
    )
    memory = _array(address, dtype, (count - 1) * pitch + leading * columns)
    return np.ndarray((count, rows, columns), dtype, memory, 0, (pitch * size, size, leading * size))


def _operand(op, address, dtype, rows, columns, *layout):
    if _int(op):
        return _matrices(address, dtype, columns, rows, *layout).conj().swapaxes(1, 2)
    return _matrices(address, dtype, rows, columns, *layout)


def _gemm(
    dtype, _, a_op, b_op, m, n, k, alpha, a, lda, a_pitch, b, ldb, b_pitch, beta, c, ldc, c_pitch, count, *_r
):
    a, b = (
        _operand(a_op, a, dtype, m, k, lda, count, a_pitch),
        _operand(b_op, b, dtype, k, n, ldb, count, b_pitch),
    )
    c, (beta,) = _matrices(c, dtype, m, n, ldc, count, c_pitch), _array(beta, dtype, 1)
    c[...] = _array(alpha, dtype, 1) * (a @ b) + (beta * c if beta else 0)


def _geam(dtype, _, op, b_op, m, n, alpha, a, lda, beta, b, ldb, c, ldc, *_rest):
    _matrices(c, dtype, m, n, ldc)[...] = _operand(op, a, dtype, m, n, lda)


def _copy(dtype, _, n, x, step, y, *_rest):
    _array(y, dtype, _int(n))[...] = _array(x, dtype, (_int(n) - 1) * _int(step) + 1)[:: _int(step)]


def _syev(_, params, job, uplo, n, kind, a, lda, real, w, *rest, count=1):
    a = _matrices(a, _KINDS[_int(kind)], n, n, lda, count, n * lda)
    _array(w, np.float64, count * n).reshape(count, n)[...], a[...] = np.linalg.eigh(a)
    _array(rest[5], np.int32, count)[...] = 0
    _suffer("syev", a[0], _array(rest[5], np.int32, 1))


def _geqrf(_, params, m, n, kind, a, lda, *_rest):
    a = _matrices(a, _KINDS[_int(kind)], m, n, lda)[0]
    q, a[...] = np.linalg.qr(a, "complete")
    _kept.append(q)


def _orgqr(dtype, _, m, n, k, a, lda, *_rest):
    _matrices(a, dtype, m, n, lda)[...] = _kept.pop()[:, : _int(n)]


def _gesvd(_, params, job, thin, m, n, kind, a, lda, real, s, _u, u, ldu, _v, v, ldv, *rest, polar=False):
    dtype, full = _KINDS[_int(kind)], not _int(thin) if polar else job & 0xFF == ord("A")
    a = _matrices(a, dtype, m, n, lda)[0]
    left, values, right = np.linalg.svd(a, full)
    a[...], _array(s, np.float64, n)[...], _array(rest[5], np.int32, 1)[...] = np.nan, values, 0
    if polar:  # It perturbs a nearly singular matrix, and says so.
        perturbed = values[-1] <= 1e-14 * values[0]
        _array(rest[6], np.float64, 1)[...], right = perturbed, (right + perturbed).conj().T
    _suffer("gesvdp" if polar else "gesvd", left, _array(rest[5], np.int32, 1))
    if polar or job & 0xFF != ord("N"):
        _matrices(u, dtype, *left.shape, ldu)[...] = left
    if polar or thin & 0xFF != ord("N"):
        _matrices(v, dtype, n, n, ldv)[...] = right


def _routines():
    routines = {
        "cublasGetVectorAsync": _get_vector,
        "cusolverDnXsyevd": _syev,
        "cusolverDnXsyevBatched": lambda *words: _syev(*words, count=words[16]),
        "cusolverDnXgeqrf": _geqrf,
        "cusolverDnXgesvd": _gesvd,
        "cusolverDnXgesvdp": lambda *words: _gesvd(*words, polar=True),
    }
    for letter, orgqr in (("D", "cusolverDnDorgqr"), ("Z", "cusolverDnZungqr")):
        typed = {"gemmStridedBatched": _gemm, "geam": _geam, "copy_v2": _copy}
        for name, routine in [*((f"cublas{letter}{name}", f) for name, f in typed.items()), (orgqr, _orgqr)]:
            routines[name] = lambda *words, routine=routine, dtype=_KINDS[letter]: routine(dtype, *words)
    idle = [f"{name}_bufferSize" for name in routines if name.startswith("cusolver")]
    idle += [f"cublas{name}_v2" for name in ("Create", "SetStream", "GetStream")]
    idle += [f"cusolverDn{name}" for name in ("Create", "SetStream", "CreateParams", "DestroyParams")]
    return routines | dict.fromkeys(idle, lambda *_: None)


def install():
    routines, folder = _routines(), tempfile.TemporaryDirectory()
    text = "int (*dispatch)(const char*, long*);\n" + "".join(
        _FORWARD.replace("NAME", name) for name in routines
    )
    path = f"{folder.name}/libvendor.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", path], input=text, text=True, check=True)

    @_DISPATCH
    def dispatch(name, words):
        try:
            routines[name.decode()](*words[: len(_WORDS)])
        except _ExecutionFailed:
            return 6
        except Exception as error:  # It cannot cross the library, but a status can.
            print(name, repr(error))
            return 3
        return 0

    ctypes.c_void_p.in_dll(ctypes.CDLL(path), "dispatch").value = ctypes.cast(dispatch, ctypes.c_void_p).value
    _kept.extend([folder, dispatch])
    os.environ.update(BATCHLA_CUBLAS_PATH=path, BATCHLA_CUSOLVER_PATH=path)


def small_emulator():
    """A GPU that claims too little shared memory for our own kernels, so that cuSOLVER gets orders that are
    quick to emulate."""
    install()
    Driver(emulated=True).counter("stated_shared_bytes").value = 2048
    return Target("emulator")
