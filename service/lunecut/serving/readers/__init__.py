"""Quick ways from JSON or bytes to the raw matrix. A loaded version keeps them ready, and the formats call them."""
