# The hooks run the project's own versions of the tools, as CI does.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: uv run --no-sync ruff check --fix
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: uv run --no-sync ruff format
        language: system
        types: [python]
      - id: import-linter
        name: import contracts
        entry: uv run --no-sync lint-imports
        language: system
        types: [python]
        pass_filenames: false
