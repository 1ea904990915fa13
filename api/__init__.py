"""The tool definitions and their transports: REST, MCP and hooks."""
