"""`diagnose mcp`."""

from diagnose.cli.options import NoModel, SourceOptions, UseModel, model_choice, with_source_options


@with_source_options
def mcp(sources: SourceOptions, use_model: UseModel = False, no_model: NoModel = False) -> None:
    """Serve the diagnosis to an agent, over MCP on stdio.

    It has one tool, which only reads: diagnose_service_incident(service_id, start_time).
    The sources are fixed here, not by the caller.
    """
    from diagnose.agent.tool import tool_for

    assess = tool_for(sources.load(), sources.as_typed())

    from diagnose.agent.mcp_server import server_for  # A second to load, which a mistake should not wait for.

    server_for(assess, use_model=model_choice(use_model, no_model)).run()
