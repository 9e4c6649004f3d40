"""How the shipped DualTKB model is made, judged and studied."""
