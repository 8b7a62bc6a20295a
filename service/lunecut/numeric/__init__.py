"""What all numeric work shares."""
