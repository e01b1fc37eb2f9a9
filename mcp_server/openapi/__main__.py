from mcp_server.openapi.serving import main

main()
