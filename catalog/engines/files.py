"""What the engines that read a local file share."""

import os
from pathlib import Path

from django.db import connection
from django.utils.translation import gettext as _

from catalog.engines.base import Engine, own_database
from catalog.errors import Invalid, Unavailable


class FileEngine(Engine):
    def __init__(self, url: str) -> None:
        scheme = self.schemes[0]
        path = url.removeprefix(f"{scheme}:///")
        if path in (url, "", ":memory:") or "\0" in path:
            message = _("Give the file as %(scheme)s:////absolute/path or %(scheme)s:///relative/path.")
            raise Invalid(message % {"scheme": scheme}, code="invalid_url")
        self.path = Path(path).absolute()
        self.location = str(self.path)

    def _find_file(self) -> os.stat_result:
        """Call it before each opening: the path can come to lead somewhere else."""
        if not os.path.isfile(self.path):  # noqa: PTH113 - pathlib's raises if a folder on the way is closed to us
            raise self._unavailable(_("there is no such file"))
        own = Path(connection.settings_dict["NAME"])
        if connection.vendor == "sqlite" and own.exists() and own.samefile(self.path):
            raise own_database()
        return self.path.stat()

    def _unavailable(self, cause: object) -> Unavailable:
        message = _("The file %(file)s cannot be read: %(cause)s. Check the source's URL, or try again.")
        return Unavailable(message % {"file": self.path.name, "cause": cause})
