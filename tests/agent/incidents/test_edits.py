import pytest

from agent.incidents import edits as files
from agent.incidents.code import repository
from agent.incidents.code.repository import Entry
from agent.incidents.edits import apply_edits, patch, shown_diff, unchecked
from catalog.errors import Invalid
from tests.support.repositories import git, make_repository

KEY = "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkq\nhkiG9w0BAQEFAASC\nBKcwggSjAgEAAoIB\n-----END PRIVATE KEY-----"
SETTINGS = f'KEY = """{KEY}"""\nRETRIES = 1\nOWNER = "ada@example.com"\npassword = "hunter2-hunter2"\n'


class Files(repository.Tree):
    def __init__(self, texts):
        self.given = texts
        super().__init__(None, "", {path: Entry(path, "100644", len(text)) for path, text in texts.items()})

    def _contents(self, paths):
        return [self.given[path].encode() for path in paths]


def edits_of(path, *pairs):
    return [{"path": path, "before": before, "after": after} for before, after in pairs]


def verdict(path, text, *pairs, asked=None):
    try:
        return apply_edits(Files({path: text}), edits_of(asked or path, *pairs))[path]
    except Invalid as error:
        return error.code


CASES = {
    "one edit": ("a.py", "x = 1\n", [("1", "2")], "x = 2\n"),
    "edits are placed in the original": ("a.py", "a = 1\nb = 2\n", [("2", "1"), ("1", "2")], "a = 2\nb = 1\n"),
    "missing": ("a.py", "x = 1\n", [("y", "z")], "before_missing"),
    "twice": ("a.py", "x = x\n", [("x", "z")], "before_ambiguous"),
    "twice, overlapping": ("a.py", "x = 111\n", [("11", "2")], "before_ambiguous"),
    "edits overlap": ("a.py", "x = 12\n", [("= 1", "= 3"), ("12", "4")], "edits_overlap"),
    "the same edit twice": ("a.py", "x = 1\n", [("1", "2"), ("1", "2")], "edits_overlap"),
    "empty before": ("a.py", "", [("", "x = 1")], "empty_before"),
    "no change": ("a.py", "x = 1\r\n", [("1\n", "1\r\n")], "no_change"),
    "edits cancel out": ("a.txt", "ab", [("a", "ab"), ("b", "")], "no_change"),
    "CRLF": ("a.py", "a = 1\r\nb = 2\r\n", [("\nb = 2", "\nb = 3\nc = 4")], "a = 1\r\nb = 3\r\nc = 4\r\n"),
    "CRLF, last line": ("a.py", "a = 1\r\nb = 2", [("2", "3\nc = 4")], "a = 1\r\nb = 3\r\nc = 4"),
    "mixed ends": ("a.py", "a = 1\r\nb = 2\n", [("2", "3\nc = 4")], "a = 1\r\nb = 3\nc = 4\n"),
    "BOM": ("a.py", "\ufeffx = 1\n", [("\ufeffx = 1", "x = 2")], "\ufeffx = 2\n"),
    "Python": ("a.py", "if x:\n    y()\n", [("    y", "y")], "syntax_error"),
    "Java": ("A.java", "class A { int x; }", [("; }", ";")], "syntax_error"),
    "JavaScript": ("a.js", "f(1);", [("1)", "1")], "syntax_error"),
    "JSON": ("a.json", '{"a": 1}', [("1", "1,")], "syntax_error"),
    "TOML": ("a.toml", "a = 1", [("1", "")], "syntax_error"),
    "YAML": ("a.yml", "a: 1", [("1", "[1")], "syntax_error"),
    "broken before": ("a.py", "print 1\n", [("1", "2")], "print 2\n"),
    "bidirectional": ("a.py", "x = 1\n", [("1", "2  # \u202e")], "invisible_character"),
    "lone CR": ("a.py", "x = 1\n", [("1", "1  #\ry = 2")], "invisible_character"),
    "too large": ("a.py", "x = 1\n", [("1", "1" + " " * 20_000)], "fix_too_large"),
    "beside a secret": ("a.py", SETTINGS, [("RETRIES = 1", "RETRIES = 2")], SETTINGS.replace("= 1", "= 2")),
    "over a placeholder": ("a.py", SETTINGS, [('OWNER = "[email]"', 'TO = "[email]"')], "placeholder_in_fix"),
    "a right guess at a secret": ("a.py", SETTINGS, [('"hunter2-', '"')], "before_missing"),
    "a placeholder of the error": ("a.py", "email = 1\n", [("1", '"to [email]"')], "placeholder_in_fix"),
    "a bare placeholder": ("a.yml", "key: 1\n", [("1", "[credential]")], "placeholder_in_fix"),
    "a list is no placeholder": ("a.py", "send(email)\n", [("(email)", "([email])")], "send([email])\n"),
    "code after a label": ("a.py", "password = f[1]\n", [("password = f[1]", "password = g(1)")], "password = g(1)\n"),
    "a literal after a label": ("a.py", "x = 1\n", [("x = 1", "password = 'hunter2'")], "secret_in_fix"),
    "personal data": ("a.py", "x = 1\n", [("1", '"ada@example.com"')], "secret_in_fix"),
}


@pytest.mark.parametrize("name", CASES)
def test_the_self_check(name):
    path, text, pairs, expected = CASES[name]
    assert verdict(path, text, *pairs) == expected


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", "a = 1\nb = 2\nc = 3\n"),
        ("A.java", "class A {\nint b = 2;\n}\n"),
        ("a.js", "a();\nb(2);\nc();\n"),
        ("a.json", '{\n"b": 2\n}\n'),
        ("a.toml", "a = 1\nb = 2\nc = 3\n"),
        ("a.yml", "a: 1\nb: 2\nc: 3\n"),
    ],
)
def test_a_syntax_refusal_names_the_line(path, text):
    with pytest.raises(Invalid, match="at line 2 "):
        apply_edits(Files({path: text}), edits_of(path, ("2", "]")))


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", "이름 = 1\npassword = request.form['password']\nlogin(password=password, token=self.token_v2)\n"),
        ("a.py", "def login(password: SecretStr):\n    if not password:\n        raise Empty(['password', 'name'])\n"),
        ("A.java", "class A { void set(String password) { this.password = encoder.encode(password); } }"),
        ("a.js", "const password = await ask(); login({ password: body.secret });"),
    ],
)
def test_code_that_handles_a_password_is_shown(path, text):
    assert files.filtered(path, text) == text


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", 'password: str = "hunter"'),
        ("a.py", 'password = b"hunter"'),
        ("a.py", 'API_KEY = SecretStr("hunter")'),
        ("a.py", 'SECRET_KEY = (\n    "hunter"\n)'),
        ("a.py", "password = os.environ.get('DB_PASSWORD','hunter')"),
        ("a.py", 'key = env("API_KEY", default="hunter")'),
        ("a.py", "password = vault('postgresql://app:hunter@db/shop')"),
        ("a.py", 'dsn = "host=db password=hunter"  # password: hunter'),
        ("a.py", "broken (\npassword = hunter"),
        ("a.js", 'const password = process.env.DB_PASSWORD || "hunter"; const dsn = `password=hunter`;'),
        ("A.java", 'class A { { source.setPassword("hunter"); all.getOrDefault("db.password", "hunter"); } }'),
        ("a.properties", "password = hunter"),
    ],
)
def test_a_secret_is_hidden_however_code_gives_it(path, text):
    assert "hunter" not in files.filtered(path, text)


def test_ci_git_and_secret_files_and_paths_outside_are_refused():
    protected = """.github/workflows/ci.yml .GitHub/actions/a/run.sh tools/Action.YAML .gitlab-ci.yml ci/Jenkinsfile
        .circleci/config.yml azure-pipelines.yml bitbucket-pipelines.yml .travis.yml .gitmodules lib/.gitattributes"""
    assert {verdict(path, "a", ("a", "b")) for path in protected.split()} == {"protected_file"}
    secret = ".env config/.ENV.production tls/server.key id_rsa config/secrets.yaml secrets/db credentials.json"
    assert {verdict(path, "a", ("a", "b")) for path in secret.split()} == {"secret_file"}
    outside = ["../a.py", "/a.py", "x/../a.py", "new.py"]
    assert {verdict("a.py", "a", ("a", "b"), asked=path) for path in outside} == {"unknown_file"}
    ordinary = "app/secrets.py app/github.py app/actions.py app/environment.py docs/keys.md"
    assert {verdict(path, "a", ("a", "b")) for path in ordinary.split()} == {"b"}


def test_a_file_without_a_parser_or_that_never_parsed_is_unchecked():
    tree = Files({"a.py": "a", "b.rb": "a", "c.py": "a a"})
    assert unchecked(tree, [{"path": path} for path in tree.paths]) == ["b.rb", "c.py"]


def test_filtered_lines_keep_their_numbers_and_stay_out_of_the_shown_diff():
    assert files.filtered("a.py", SETTINGS).split("\n")[5] == "RETRIES = 1"
    tree = Files({"a.py": SETTINGS + "# \u202e\n"})
    shown = shown_diff(tree, edits_of("a.py", ("RETRIES = 1", "RETRIES = 2"), ("password =", "word =")))
    assert '-password = "[credential]"\n+word = "[credential]"\n # <U+202E>\n' in shown
    assert not any(secret in shown for secret in ("BKcw", "hkiG", "ada@", "hunter2"))


def test_git_applies_the_patch(tmp_path):
    texts = {
        'odd "name" \\ 한글.txt': "one\nold",
        "with space.txt": "old\nlast",
        "windows.txt": "\ufeffold\r\n-- two\r\n\x0c\u2028three\r\n",
        "emptied.txt": "old",
        "ends.txt": "old",
    }
    afters = {"emptied.txt": "", "ends.txt": "old\n"}
    edits = [{"path": path, "before": "old", "after": afters.get(path, "new\nmore")} for path in texts]
    folder, tree = make_repository(tmp_path / "checkout", texts), Files(texts)
    (tmp_path / "fix.patch").write_bytes(patch(tree, edits).encode())
    git(folder, "apply", str(tmp_path / "fix.patch"))
    assert {path: (folder / path).read_bytes().decode() for path in texts} == apply_edits(tree, edits)
