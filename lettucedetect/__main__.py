import sys

from lettucedetect.cli.main import main

sys.exit(main())
