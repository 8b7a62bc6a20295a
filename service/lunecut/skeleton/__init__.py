"""Points become edges."""
