"""The TOML parser, which Python has only from 3.11 on. It is slow to import."""

import sys

if sys.version_info >= (3, 11):
    from tomllib import loads as parse_toml
else:
    from tomli import loads as parse_toml

__all__ = ["parse_toml"]
