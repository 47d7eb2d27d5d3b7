name: Marks
on: [push, pull_request]
permissions:
  contents: read
jobs:
  marks:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: pip install {{ wheel }}
      - run: tdcheck check "$WORK" --assignment assignment.toml
        env:
          WORK: {{ starter|tojson }}
