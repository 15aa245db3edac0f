"""``python -m jaxbag``."""

from jaxbag.cli import main

raise SystemExit(main())
