from pathlib import Path

from polars_imb.generate.files import generated_files

for name, text in generated_files().items():
    (Path(__file__).parents[2] / name).write_text(text, encoding="utf-8")
