"""What the other rows say of a row's class. Editing and training both start from it."""
