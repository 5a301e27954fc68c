from config.support import ini, supervisor  # noqa: F401
