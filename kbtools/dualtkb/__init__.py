"""DualTKB: one encoder and two decoders that translate between text (A) and paths (B)."""
