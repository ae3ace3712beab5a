"""`python -m zhner`, the same command as `zhner` and `python main.py`."""

import sys

from zhner.app.main import main

sys.exit(main())
