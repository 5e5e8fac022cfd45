"""HDE-Net in torch, and how it is fitted."""
