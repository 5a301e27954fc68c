"""Commands of the `mttpy` program that know particular MPIs."""
