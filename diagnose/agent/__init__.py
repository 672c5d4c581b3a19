"""The diagnosis as a tool for an agent: ours in `diagnose ask`, or the user's over MCP."""
