import sys

from jobmond.cli import main

sys.exit(main())
