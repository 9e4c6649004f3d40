PYTHON ?= python3.15
BIN := .venv/bin

.PHONY: install demo test
install: .venv/installed

.venv/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --editable ".[cluster,extractor]" --group dev
	touch $@

demo: install
	$(BIN)/kbtools augment-kb sample --text kb_data/sample_text.txt -o demo --force
	$(BIN)/kbtools export demo/kb.parquet -o demo/kb.ttl
	$(BIN)/kbtools extract-paths demo/kb.parquet --from cow --to "ice cream" --top-k 5
	$(BIN)/kbtools extract-paths demo/kb.parquet --from bee --to candle -o demo/paths.html

test: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile
