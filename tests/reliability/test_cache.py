"""The kernel cache, as processes meet it."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import run_python

pytestmark = pytest.mark.slow

INVERT = """
import os, numpy
from support import inverse, target
{before}
cuda = target.Target({name!r})
for n in {sizes}:
    print(inverse.invert(cuda, 4 * numpy.eye(n, dtype="float32")).inverse.sum() / n)
"""


def assert_inverts(cuda, sizes=(3,), before="", **environment):
    said = run_python(INVERT.format(name=cuda.name, sizes=sizes, before=before), **environment)
    assert said.split() == ["0.25"] * len(sizes)


def invert(cuda, folder, sizes=(3,), **environment):
    """In a new process. Gives the size and the inode of each file in the cache."""
    assert_inverts(cuda, sizes, BATCHLA_CACHE_DIR=folder, **environment)
    return {file: (file.stat().st_size, file.stat().st_ino) for file in folder.iterdir()}


def test_eight_processes_start_at_once(cuda, tmp_path):
    cache, arrivals = tmp_path / "not/made/yet", tmp_path / "arrivals"
    arrivals.mkdir()
    meet = f"""
import signal, tempfile, time
signal.alarm(300)
tempfile.mkdtemp(dir={str(arrivals)!r})
while len(os.listdir({str(arrivals)!r})) < 8: time.sleep(0.001)"""
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: assert_inverts(cuda, before=meet, BATCHLA_CACHE_DIR=cache), range(8)))
    (entry,) = cache.iterdir()
    written = entry.stat()
    assert invert(cuda, cache) == {entry: (written.st_size, written.st_ino)}


#: The kernel signals a process whose file passes the limit, so it dies in mid-write. The real NVRTC compiles,
#: since it writes no files of its own.
LIMITED = """
import os, resource, signal
from support import inverse, target
if os.fork() == 0:
    cuda = target.Target({name!r})
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
    signal.signal(signal.SIGXFSZ, signal.{action})
    inverse.load_kernels(cuda, [("float32", 3)])
    os._exit(0)
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""


def write_past_a_limit(cuda, folder, action):
    code = LIMITED.format(name=cuda.name, action=action)
    return int(run_python(code, BATCHLA_CACHE_DIR=folder, BATCHLA_NVRTC_PATH=None, CUDA_CACHE_DISABLE=1))


def test_a_killed_writer_leaves_no_entry_and_its_file_is_cleared_away(cuda, tmp_path):
    for _ in range(2):
        assert write_past_a_limit(cuda, tmp_path, "SIG_DFL") == -signal.SIGXFSZ
    old, recent = tmp_path.iterdir()
    assert ".kernel" not in (old.suffix, recent.suffix)
    os.utime(old, (0, 0))
    (entry,) = invert(cuda, tmp_path).keys() - {recent}
    assert entry.suffix == ".kernel"
    assert recent.exists(), "its writer might be alive"


def test_a_write_that_fails_costs_nothing_and_leaves_nothing(cuda, tmp_path):
    assert write_past_a_limit(cuda, tmp_path, "SIG_IGN") == 0
    assert not any(tmp_path.iterdir())


def test_damaged_entries_are_compiled_again(cuda, tmp_path):
    sizes = (1, 2, 3, 4)
    emptied, cut, altered, piped = before = invert(cuda, tmp_path, sizes)
    assert invert(cuda, tmp_path, sizes) == before
    os.truncate(emptied, 0)
    os.truncate(cut, before[cut][0] - 1)
    image = bytearray(altered.read_bytes())
    image[len(image) // 2] ^= 1
    altered.write_bytes(image)
    piped.unlink()
    os.mkfifo(piped, 0o600)
    after = invert(cuda, tmp_path, sizes)
    assert {file: size for file, (size, _) in after.items()} == {f: size for f, (size, _) in before.items()}
    assert altered.read_bytes() != image


@pytest.mark.parametrize("home", [None, "/proc", "/proc/missing"], ids=["unset", "read-only", "missing"])
def test_a_home_that_cannot_hold_a_cache(cuda, home):
    """Not even root can write in /proc."""
    move = f"os.environ['HOME'] = {home!r}" if home else "os.environ.pop('HOME', None)"
    assert_inverts(cuda, before=move, BATCHLA_CACHE_DIR=None, XDG_CACHE_HOME=None)


def test_the_size_is_bounded_and_other_files_are_safe(cuda, tmp_path):
    others = [tmp_path / name for name in ("notes.txt", "my.kernel", ".tmp123456")]
    stale = [tmp_path / f"{key:064x}.kernel" for key in range(100)]
    for age, file in enumerate([*stale, *others]):
        file.write_bytes(bytes(10_000))
        os.utime(file, (1000 - age, 1000 - age))
    files = invert(cuda, tmp_path, BATCHLA_CACHE_BYTES=500_000)
    (new,) = files.keys() - {*stale, *others}
    room = (500_000 - files[new][0]) // 10_000
    assert files.keys() == {new, *others, *stale[:room]}


def test_the_default_bound(cuda, tmp_path):
    for key in range(3):
        with open(tmp_path / f"{key:064x}.kernel", "wb") as file:
            file.truncate(255 << 20)
    assert sorted(size >> 20 for size, _ in invert(cuda, tmp_path).values()) == [0, 255, 255]
