"""batchla inside PyTorch: `operators`, their derivatives, and the `layer` that raises above them."""
