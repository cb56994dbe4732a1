"""What of a repository may be shown to a model or a reviewer, and what a fix may change."""

import re
from difflib import SequenceMatcher
from fnmatch import fnmatchcase

from django.utils.translation import gettext as _

from agent.incidents import code, intake
from catalog.errors import Invalid

BOM = "\ufeff"
# Each pattern is tried, in lower case, on every folder of a path and on the file's name.
SECRET = """
    .env .env.* .env-* .env_* *.env .envrc .netrc _netrc .npmrc .pypirc .pgpass .my.cnf .htpasswd .dockercfg .s3cfg
    .git-credentials .vault-token .ssh .aws .gnupg .kube .docker kubeconfig id_rsa* id_dsa* id_ecdsa* id_ed25519*
    *.pem *.key *.p8 *.p12 *.pfx *.ppk *.jks *.keystore *.keytab *.kdbx *.gpg *.asc *.tfstate *.tfstate.* *.tfvars
    *.tfvars.json *.secret *.secrets
"""
NAMED_SECRET = re.compile(r"secrets?\b|secrets?_|credentials?|service[-_]?account")
SOURCE = re.compile(r"\.(?:py|java|kt|scala|[cm]?[jt]sx?|go|rb|rs|cs|php)\Z")
AUTOMATION = """
    .git* .circleci .buildkite .teamcity .tekton .semaphore .woodpecker* .forgejo .ci .husky .harness .azuredevops
    .azure-pipelines .pipelines .jenkins .travis.y*ml .drone.* .cirrus.* .pre-commit-config.y*ml *jenkinsfile*
    *.gitlab-ci.y*ml *azure-pipeline* bitbucket-pipelines.y*ml *appveyor.y*ml buildspec*.y*ml cloudbuild*.y*ml
    cloudbuild*.json codemagic.y*ml bitrise.y*ml bamboo-specs action.y*ml
"""


def _matches(path: str, patterns: str) -> bool:
    return any(fnmatchcase(part, pattern) for part in path.casefold().split("/") for pattern in patterns.split())


def holds_secrets(path: str) -> bool:
    """`secrets.yaml` holds them; `secrets.py` is code about them, and is filtered like any other."""
    return _matches(path, SECRET) or bool(NAMED_SECRET.search(path.casefold()) and not SOURCE.search(path))


def require_readable(tree: code.Tree, path: str) -> None:
    if path not in tree.entries:
        message = _("%(path)s is not a tracked file of the repository. Give a path from the repository's root.")
        raise Invalid(message % {"path": path}, code="unknown_file")
    if holds_secrets(path):
        message = _("%(path)s may hold secrets, so it is neither read nor changed.")
        raise Invalid(message % {"path": path}, code="secret_file")


def require_editable(tree: code.Tree, path: str) -> None:
    if _matches(path, AUTOMATION):
        message = _("%(path)s sets up CI or git, which a fix may not change.")
        raise Invalid(message % {"path": path}, code="protected_file")
    require_readable(tree, path)


def lines_of(text: str) -> list[str]:
    """With their ends, as git sees them: `splitlines` would also break at a form feed."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def filtered(path: str, text: str) -> str:
    """Filter a whole file, since part of a secret does not look like one. Every line keeps its number."""
    real, shown = (lines_of(each.replace("\r\n", "\n")) for each in (text, intake.scrub_source(path, text)))
    if len(real) != len(shown):
        blocks = SequenceMatcher(None, real, shown).get_opcodes()
        shown = [line for _tag, a, b, c, d in blocks for line in shown[c:d] + ["\n"] * (b - a - (d - c))]
    return "".join(shown).removeprefix(BOM)
