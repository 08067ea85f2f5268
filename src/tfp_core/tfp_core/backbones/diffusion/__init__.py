"""The compact Diffusion Policy of the paper's appendix D.1."""
