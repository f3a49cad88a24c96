"""The bundled model, its recipe and its card."""
