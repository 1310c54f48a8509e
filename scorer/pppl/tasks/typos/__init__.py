"""Finding typos: what the model expects, weighed against how plausible the candidate is."""
