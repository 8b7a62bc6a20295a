"""A report's rows, and what people say of them."""
