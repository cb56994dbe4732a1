"""Real git repositories, made from a dict of files."""

import os
import subprocess

ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{who}_NAME": "Test" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "test@example.com" for who in ("AUTHOR", "COMMITTER")},
}


def git(folder, *arguments, input=None):
    environment = {"PATH": os.environ["PATH"], **ENVIRONMENT}
    done = subprocess.run(["git", *arguments], cwd=folder, env=environment, input=input, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def make_repository(folder, files, branch="main"):
    """Return the folder, whose `str` is the repository's URL."""
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "--quiet", "--template=", f"--initial-branch={branch}")
    commit(folder, files)
    return folder


def commit(folder, files, message="Change"):
    """Write text or bytes, delete where the content is None, and return the new commit."""
    write(folder, files)
    git(folder, "add", "--all")
    git(folder, "-c", "maintenance.auto=false", "commit", "--quiet", "--allow-empty", "--message", message)
    return git(folder, "rev-parse", "HEAD")


def write(folder, files):
    for path, content in files.items():
        file = folder / path
        if content is None:
            file.unlink()
        else:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder
