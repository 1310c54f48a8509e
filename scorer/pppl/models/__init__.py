"""From a name or a folder to a `Model`: finding its files, and a function to open each family."""
