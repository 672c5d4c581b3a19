"""The outer layer: one domain tool, for our model in `ask` and for anyone's over MCP."""
