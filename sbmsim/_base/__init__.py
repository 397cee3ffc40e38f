"""What every layer shares: compilation, random numbers, argument checks."""
