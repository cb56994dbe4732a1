"""A stand-in for GitHub's REST API on loopback. It writes real objects and branches into a git repository."""

from urllib.parse import parse_qs, unquote, urlsplit

from tests.support.repositories import git
from tests.support.slack import StandIn

NOT_FOUND = 404, {"message": "Not Found"}


def invalid(message):
    return 422, {"message": "Validation Failed", "errors": [{"message": message}]}


class GitHub(StandIn):
    TOKEN, NAME = "test-token", "acme/checkout"

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.pulls = []
        self.faults = {}  # by call, such as "POST pulls": an answer to give once, or a function of doing the call
        self.settings = {"github_url": self.url, "github_token": self.TOKEN, "github_repository": self.NAME}

    def answer(self, method, path, headers, sent):
        address, prefix = urlsplit(path), f"/repos/{self.NAME}/"
        if headers["Authorization"] != f"token {self.TOKEN}" or not address.path.startswith(prefix):
            return NOT_FOUND
        call = f"{method} {unquote(address.path.removeprefix(prefix))}"
        fault = self.faults.pop(call, lambda do: do())
        return fault(lambda: self.do(call, sent, parse_qs(address.query))) if callable(fault) else fault

    def tip(self, branch):
        return git(self.folder, "for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}")

    def do(self, call, sent, query):
        if call.startswith("GET git/ref/heads/"):
            tip = self.tip(call.removeprefix("GET git/ref/heads/"))
            return (200, {"object": {"type": "commit", "sha": tip}}) if tip else NOT_FOUND
        if call.startswith("GET git/commits/"):
            sha = call.rpartition("/")[2]
            return 200, {"sha": sha, "tree": {"sha": git(self.folder, "rev-parse", f"{sha}^{{tree}}")}}
        match call:
            case "POST git/trees":
                return 201, {"sha": self.write_tree(sent)}
            case "POST git/commits":
                parents = [word for parent in sent["parents"] for word in ("-p", parent)]
                return 201, {"sha": git(self.folder, "commit-tree", sent["tree"], *parents, input=sent["message"])}
            case "POST git/refs":
                if self.tip(sent["ref"].removeprefix("refs/heads/")):
                    return 422, {"message": "Reference already exists"}
                git(self.folder, "update-ref", sent["ref"], sent["sha"])
                return 201, {"ref": sent["ref"], "object": {"sha": sent["sha"]}}
            case "POST pulls":
                if self.pulls_from(f"acme:{sent['head']}", "open"):
                    return invalid(f"A pull request already exists for acme:{sent['head']}.")
                head = {"label": f"acme:{sent['head']}", "sha": self.tip(sent["head"])}
                link = f"{self.url}/{self.NAME}/pull/{len(self.pulls) + 1}"
                self.pulls.append(
                    sent | {"head": head, "base": {"ref": sent["base"]}, "html_url": link, "state": "open"}
                )
                return 201, self.pulls[-1]
            case "GET pulls":
                return 200, self.pulls_from(query["head"][0], query.get("state", ["open"])[0])
        return NOT_FOUND

    def pulls_from(self, label, state):
        return [pull for pull in self.pulls if pull["head"]["label"] == label and state in ("all", pull["state"])]

    def write_tree(self, sent):
        """Through the repository's index, which is put back. Without `base_tree`, every other file is gone."""
        git(self.folder, "read-tree", sent.get("base_tree", "--empty"))
        for entry in sent["tree"]:
            blob = git(self.folder, "hash-object", "-w", "--stdin", input=entry["content"])
            git(self.folder, "update-index", "--add", "--cacheinfo", entry["mode"], blob, entry["path"])
        tree = git(self.folder, "write-tree")
        git(self.folder, "read-tree", "HEAD")
        return tree
