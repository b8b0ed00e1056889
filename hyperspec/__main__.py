import os
import sys

if __name__ == "__main__":
    # `python -m` puts the working directory first on the path, and its files may be anyone's. It stays
    # only where it is the source tree that is being run. Importing pathlib would already search it.
    if not sys.flags.safe_path and sys.path[0] != os.path.dirname(os.path.dirname(__file__)):  # noqa: PTH120
        del sys.path[0]

    from hyperspec.cli.app import main

    main()
