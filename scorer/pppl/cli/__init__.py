"""The `pppl` command, one file per subcommand. Heavy imports wait until a command runs."""
