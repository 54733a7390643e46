import sys

from knn_milter.cli import main

sys.exit(main())
