from pathlib import Path

from polars_imb.generate.files import generated_files


def test_generated_files_are_fresh():
    root = Path(__file__).parents[1]
    stale = [
        name for name, text in generated_files().items() if (root / name).read_text(encoding="utf-8") != text
    ]
    assert not stale, "run: uv run python -m polars_imb.generate"
