"""Training DualTKB: recipes, data, the optimizer step, checkpoints and the loop."""
