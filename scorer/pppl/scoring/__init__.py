"""What every model family shares: texts become passes, and readings become scores."""
