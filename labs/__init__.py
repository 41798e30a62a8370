"""Labs run Gridtally beside real software that the tests do not have. See docs/design/never-run.md."""
