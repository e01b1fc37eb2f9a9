"""The background process's entry: `python -m mcp_server.sharing LISTENING_DESCRIPTOR SOCKET_PATH CONFIG_PATH`."""

import os
import sys
from pathlib import Path

if __name__ == "__main__":
    if os.fork():  # as no front's child, it outlives a client that ends its servers' whole process trees
        os._exit(0)

    from mcp_server.sharing.liveness import hold_lock

    hold_lock(Path(sys.argv[2]), sys.argv[3])  # before the slow imports

    from mcp_server.sharing.background import main

    main(int(sys.argv[1]), sys.argv[2], sys.argv[3])
