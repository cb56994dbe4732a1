import pytest
from fastembed.common import model_management

from catalog.search.embedding import Embedder


@pytest.mark.slow
def test_a_failed_download_names_its_cause_and_repository(monkeypatch, caplog, settings, tmp_path):
    def refuse(*arguments, **options):
        raise OSError("certificate verify failed")

    for method in ("download_files_from_huggingface", "retrieve_model_gcs"):
        monkeypatch.setattr(model_management.ModelManagement, method, refuse)
    monkeypatch.setattr(model_management, "time", type("Clock", (), {"sleep": lambda seconds: None}))
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    settings.STEWARD_HOME = tmp_path
    Embedder("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2").jobs.join()
    assert "certificate verify failed" in caplog.text
    assert "qdrant/paraphrase-multilingual-minilm-l12-v2-onnx-q" in caplog.text.lower()
