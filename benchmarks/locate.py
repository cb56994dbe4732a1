"""Measures how often the file that a real bug was fixed in is ranked first, and how long indexing takes."""

# ruff: noqa: E402
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.reader import start

start()  # what follows needs Django

from agent.incidents.code.index import Index
from agent.incidents.code.ranking import locate
from agent.incidents.code.repository import Folder

CASES = Path(__file__).resolve().parents[2] / "shared" / "incidents" / "cases.jsonl"
RELEASES = Path.home() / ".cache" / "steward-benchmarks"
PLATFORMS = ("manylinux1_x86_64", "manylinux2010_x86_64", "manylinux2014_x86_64")
LEAST = {1: 19, 3: 25, 5: 25}  # what the frames alone reach
INDEX_SECONDS = 30


def release(package: str, version: str) -> Path:
    """Return the unpacked source. It is never installed."""
    folder = RELEASES / f"{package}-{version}"
    if not folder.exists():
        RELEASES.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=RELEASES) as scratch:
            archive, unpacked = download(f"{package}=={version}", Path(scratch)), Path(scratch, "unpacked")
            if archive.suffix == ".whl":
                shutil.unpack_archive(archive, unpacked, "zip")
            else:
                shutil.unpack_archive(archive, unpacked, filter="data")
                [unpacked] = unpacked.iterdir()
            unpacked.rename(folder)
    return folder


def download(requirement: str, folder: Path) -> Path:
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", str(folder), requirement]
    wheel = ["--only-binary=:all:", *(f"--platform={platform}" for platform in PLATFORMS)]
    for options in ([*wheel, "--python-version=3.9"], [*wheel, "--python-version=3.6"], []):
        done = subprocess.run([*command, *options], capture_output=True, text=True)
        if not done.returncode:
            return next(folder.iterdir())
    sys.exit(f"{requirement} could not be downloaded:\n{done.stderr}")


def main() -> None:
    if not CASES.exists():
        print(f"Skipped: {CASES} is not there.")
        return
    cases = [json.loads(line) for line in CASES.read_text(encoding="utf-8").splitlines()]
    places, seconds = [], {}
    for case in cases:
        tree = Folder(release(case["package"], case["version"]))
        started = time.process_time()
        Index(tree)
        seconds.setdefault((case["package"], case["version"]), time.process_time() - started)
        ranked = locate(tree, case["error"], 100, vectors=False)
        places.append(next((at for at, path in enumerate(ranked, 1) if path in case["fixed_files"]), sys.maxsize))
        if places[-1] > 1:
            print(f"  {case['id']}: {'not found' if places[-1] == sys.maxsize else f'place {places[-1]}'}")
    found = {top: sum(place <= top for place in places) for top in LEAST}
    print(f"The fixed file in the top 1 / 3 / 5 of {len(cases)}: {' / '.join(map(str, found.values()))}")
    indexing = max(spent for (package, _), spent in seconds.items() if package == "django")
    print(f"Indexing Django: {indexing:.1f} s of CPU")
    if indexing > INDEX_SECONDS or any(found[top] < least for top, least in LEAST.items()):
        sys.exit("Below the target.")


if __name__ == "__main__":
    main()
