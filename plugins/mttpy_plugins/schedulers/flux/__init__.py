"""Running inside a Flux instance, and submitting to one."""
