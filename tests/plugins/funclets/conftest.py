from config.evaluating import ini, supervisor  # noqa: F401
