"""From a file to a validated `Workspace`. No message quotes the file's lines, which may hold passwords."""

from pathlib import Path
from typing import Any

import pydantic
import yaml
from django.utils.translation import gettext as _
from pydantic_core import ErrorDetails

from catalog.errors import Invalid
from portal.transfer.workspace.schema import Unquoted, Workspace

_TAG = "tag:yaml.org,2002:"


class _Loader(yaml.SafeLoader):
    """Keeps values as text, where YAML would read NO as false and 007 as 7, and refuses a repeated key."""

    yaml_implicit_resolvers = {
        first: [(tag, pattern) for tag, pattern in resolvers if tag in (f"{_TAG}null", f"{_TAG}merge")]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }
    yaml_constructors = {
        tag: yaml.SafeLoader.yaml_constructors[tag] for tag in (None, f"{_TAG}null", f"{_TAG}seq", f"{_TAG}map")
    }

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key in (key for key, value in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                problem = _("The key %(key)s appears twice. Keep one.") % {"key": key.value}
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value)
        return node


def _text(loader: _Loader, node: Any) -> str:
    text = loader.construct_scalar(node)
    return text if node.style else Unquoted(text)


_Loader.add_constructor(f"{_TAG}str", _text)


def read_workspace(path: Path) -> Workspace:
    """Raise `Invalid`, with a line for each fault and its place."""
    data = _load(path)
    if not isinstance(data, dict):
        raise Invalid(_("The file holds no workspace. It needs keys such as sources, users and grants."))
    try:
        return Workspace.model_validate({key: [] if value is None else value for key, value in data.items()})
    except pydantic.ValidationError as error:
        raise Invalid("\n".join(map(_describe, error.errors()))) from None


def _load(path: Path) -> Any:
    try:
        return yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise Invalid(_("The file cannot be read: %(reason)s.") % {"reason": error.strerror}) from None
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        assert mark is not None
        message = _("Line %(line)d, column %(column)d: %(problem)s")
        message %= {"line": mark.line + 1, "column": mark.column + 1, "problem": error.problem}
        if error.context:
            message += "\n" + _('Indent with spaces, and put quotes around values such as "*" and "${URL}".')
        raise Invalid(message) from None
    except yaml.YAMLError:
        raise Invalid(_("The file is not UTF-8 text. Save it as UTF-8.")) from None
    except RecursionError:
        raise Invalid(_("The file is nested too deeply to be a workspace.")) from None


def _describe(error: ErrorDetails) -> str:
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error["loc"]).lstrip(".")
    if error["type"] == "value_error":
        message = str(error["ctx"]["error"])
    elif error["type"] == "missing":
        message = _("This key is required.")
    elif error["input"] is None:
        message = _("This has no value. Give it one, or remove it.")
    elif error["type"] in ("model_type", "dict_type"):
        message = _("Write this as keys with values, such as {key: value}.")
    else:
        message = f"{error['msg']}."
    return f"{place}: {message}" if place else message
