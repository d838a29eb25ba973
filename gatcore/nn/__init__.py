"""Graph attention as ordinary torch modules, on one fused operator."""
