"""The MPI Testing Tool."""

__version__ = "1.0.0"
