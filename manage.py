#!/usr/bin/env python
from lineage_app.config.cli import main

if __name__ == "__main__":
    main()
