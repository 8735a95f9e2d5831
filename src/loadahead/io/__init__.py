"""File input and output: `readers` produce raw series, and `writers` save tables."""
