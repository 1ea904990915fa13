#!/usr/bin/env python
from iris_truths.cli import main

if __name__ == "__main__":
    main()
