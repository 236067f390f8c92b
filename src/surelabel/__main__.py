"""``python -m surelabel``."""

from surelabel.cli.app import main

main()
