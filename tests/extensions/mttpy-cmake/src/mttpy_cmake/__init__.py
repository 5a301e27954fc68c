"""CMake and CTest for mttpy."""
