"""Runs the embedding model in this process and stores its vectors. Loading and large batches run in the background."""

import atexit
import hashlib
import logging
import re
import threading
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from functools import lru_cache, partial
from pathlib import Path
from queue import Queue
from typing import TYPE_CHECKING

import numpy as np
from django.conf import settings
from django.db import connection
from django.utils import timezone

from catalog.models import Vector

if TYPE_CHECKING:
    from fastembed import TextEmbedding

logger = logging.getLogger(__name__)

FEW = 4  # new texts, as after an edit, that a question embeds itself
CHARS = 2000  # more than a sentence model reads
BATCH = 64  # vectors computed between writes
LOOKUP = 900  # digests in one query
TRANSLATION = 0.5  # the least cosine between a phrase and its translation
KEPT = timedelta(days=30)  # after a vector's last use

screens: list[Callable[[str], str]] = []  # higher apps add what must come out of a text before it is embedded
_embedders: dict[str, "Embedder"] = {}
_starting = threading.Lock()


def embedder() -> "Embedder | None":
    """Return the configured one. The first call starts loading it."""
    name = settings.STEWARD_EMBEDDING_MODEL
    if name.casefold() == "none":
        return None
    with _starting:
        if name not in _embedders:
            _embedders[name] = Embedder(name)
    return None if _embedders[name].failed else _embedders[name]


class Embedder:
    _model: "TextEmbedding"
    _knows_korean: bool

    def __init__(self, name: str) -> None:
        self.name, self.loaded, self.failed = name, False, False
        self.jobs: Queue[Callable[[], None]] = Queue()
        self.embed_query = lru_cache(maxsize=256)(self.embed)  # a turn searches several indexes
        self._in_bulk = threading.Lock()
        atexit.register(self._in_bulk.acquire)  # a thread that is still inside ONNX Runtime aborts the exit
        self.jobs.put(self._load)
        threading.Thread(target=self._work, name="embedder", daemon=True).start()

    def embed(self, text: str) -> np.ndarray:
        for screen in screens:
            text = screen(text)
        [vector] = self._model.embed(text[:CHARS].encode(errors="replace").decode())
        return (vector / (np.linalg.norm(vector) or 1)).astype(np.float32)

    def reads(self, text: str) -> bool:
        """To an English model all Korean looks alike, and its ranks would only spoil those by keyword."""
        return self._knows_korean or not re.search("[가-힣]", text)

    def digest(self, text: str) -> str:
        return hashlib.sha256(f"{self.name}\0{text}".encode(errors="replace")).hexdigest()

    def embed_and_store(self, texts: Mapping[str, str]) -> dict[str, np.ndarray]:
        """By digest. Another process may be at the same work, so look again before each batch."""
        vectors, digests = stored(list(texts)), list(texts)
        missing = [digest for digest in digests if digest not in vectors]
        for start in range(0, len(missing), BATCH):
            batch = missing[start : start + BATCH]
            vectors |= stored(batch)
            for digest in set(batch).difference(vectors):
                with self._in_bulk:
                    vectors[digest] = self.embed(texts[digest])
            store({digest: vectors[digest] for digest in batch})
        return vectors

    def _work(self) -> None:
        while True:
            try:
                self.jobs.get()()
            except Exception:
                logger.exception("Vectors could not be made or stored.")
            finally:
                connection.close()
                self.jobs.task_done()

    def _load(self) -> None:
        try:
            self._model = _open(self.name)
            self._knows_korean = bool(self.embed("고객의 주문") @ self.embed("a customer's order") > TRANSLATION)
            self.loaded = True
        except Exception as error:  # the hub, the tokenizer and ONNX Runtime each have their own
            self.failed = True
            reason = " ".join(str(error).split())[:600]
            logger.warning("Search is by keyword only: the embedding model %s did not load. %s", self.name, reason)


class Vectors:
    """Those of one index's texts, as soon as they are there."""

    def __init__(self, embedder: Embedder, texts: Sequence[str]) -> None:
        self.embedder = embedder
        self._matrix: np.ndarray | None = None
        self._digests = [embedder.digest(text) for text in texts]
        named = dict(zip(self._digests, texts, strict=True))
        if embedder.loaded:
            found = stored(list(named))
            if len(named) - len(found) <= FEW:
                new = {digest: embedder.embed(text) for digest, text in named.items() if digest not in found}
                self._stack(found | new)
                embedder.jobs.put(partial(_keep, new, list(found)))  # the asker may be inside a transaction
                return
        embedder.jobs.put(partial(self._fill, named))

    def similarities(self, query: str) -> np.ndarray | None:
        if self._matrix is None or not self.embedder.reads(query):
            return None
        # Not `@`, which wakes BLAS's threads: they spin on every core for longer than this takes.
        return np.einsum("ij,j->i", self._matrix, self.embedder.embed_query(query)).clip(-1, 1)

    def _fill(self, texts: Mapping[str, str]) -> None:
        if self.embedder.loaded:
            self._stack(self.embedder.embed_and_store(texts))
            _keep({}, list(texts))

    def _stack(self, vectors: Mapping[str, np.ndarray]) -> None:
        self._matrix = np.stack([vectors[digest] for digest in self._digests])


def stored(digests: Sequence[str]) -> dict[str, np.ndarray]:
    return {
        digest: np.frombuffer(numbers, "<f4")
        for start in range(0, len(digests), LOOKUP)
        for digest, numbers in Vector.objects.filter(pk__in=digests[start : start + LOOKUP]).values_list(
            "pk", "numbers"
        )
    }


def store(vectors: Mapping[str, np.ndarray]) -> None:
    rows = [Vector(digest=digest, numbers=vector.astype("<f4").tobytes()) for digest, vector in sorted(vectors.items())]
    Vector.objects.bulk_create(rows, ignore_conflicts=True)


def _keep(new: Mapping[str, np.ndarray], used: Sequence[str]) -> None:
    """Store the new ones, and once a day note those in use and drop those of texts that are long gone."""
    store(new)
    today = timezone.localdate()
    for start in range(0, len(used), LOOKUP):
        if (earlier := Vector.objects.filter(pk__in=used[start : start + LOOKUP], used_on__lt=today)).exists():
            earlier.update(used_on=today)
    if (unused := Vector.objects.filter(used_on__lt=today - KEPT)).exists():
        unused.delete()


def _open(name: str) -> "TextEmbedding":
    """A name that fastembed does not list, or a folder, is taken for a sentence-transformers model in ONNX form."""
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType
    from loguru import logger as fastembed_logger

    # It logs why a download failed, and then raises an error that does not say.
    causes: list[str] = []
    fastembed_logger.configure(handlers=[{"sink": causes.append, "level": "ERROR", "format": "{message}"}])
    folder = Path(name).expanduser()
    listed = {known["model"].lower(): known["sources"]["hf"] for known in TextEmbedding.list_supported_models()}
    if name.lower() not in listed:
        files = sorted(folder.rglob("*.onnx"), key=lambda file: len(file.name)) if folder.is_dir() else []
        file = str(files[0].relative_to(folder)) if files else "onnx/model.onnx"
        TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), dim=0, model_file=file)
    try:
        return TextEmbedding(
            name,
            cache_dir=str(settings.STEWARD_HOME / "models"),
            threads=1,  # a bulk leaves the other cores to questions
            specific_model_path=str(folder) if folder.is_dir() else None,
        )
    except ValueError as error:
        if not causes:
            raise
        cause = causes[0].replace("Falling back to other sources.", "")
        raise OSError(f"Its repository is {listed.get(name.lower()) or name}. {cause}") from error
