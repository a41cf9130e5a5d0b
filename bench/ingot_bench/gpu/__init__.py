"""What bench/gpu.sh runs: checks on a GPU, its sanitizer, and a race against PyTorch."""
