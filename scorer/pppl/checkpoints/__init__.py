"""Finding a pretrained model and reading its files."""
