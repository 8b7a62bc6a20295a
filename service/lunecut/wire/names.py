"""What things may be called."""

PRODUCTION = "production"
IDENTIFIER = r"[A-Za-z0-9_-]{1,64}"
MODEL_NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}"
ALIAS_NAME = r"[A-Za-z][A-Za-z0-9_.-]{0,99}"  # never a number, so that /v2 can tell it from a version
MAX_VERSION = 999_999_999
IN_WORDS = {
    f"^{IDENTIFIER}$": "Use up to 64 letters, digits, dashes and underscores",
    f"^{MODEL_NAME}$": "Use up to 100 letters, digits, dots, dashes and underscores, and start with a letter or digit",
    f"^{ALIAS_NAME}$": "Use up to 100 letters, digits, dots, dashes and underscores, and start with a letter",
}
