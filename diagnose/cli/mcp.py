"""`diagnose mcp`: serves the diagnosis to an agent."""

from typing import Annotated

from typer import Option

from diagnose.cli.options import NoModel, SourceOptions, UseModel, model_choice, with_source_options


@with_source_options
def mcp(
    sources: SourceOptions,
    brief: Annotated[
        bool, Option("--brief", help="Return a brief in place of the whole assessment.")
    ] = False,
    use_model: UseModel = False,
    no_model: NoModel = False,
) -> None:
    """Serve the diagnosis to an agent, over MCP on stdio.

    It has one tool, which only reads: diagnose_service_incident(service_id, start_time).
    The sources are fixed here, not by the caller.
    """
    from diagnose.agent.tool import tool_for

    assess = tool_for(sources.load(), sources.as_typed())

    from diagnose.agent.mcp_server import server_for  # Slow to import, so the settings are checked first.

    server_for(assess, use_model=model_choice(use_model, no_model), brief=brief).run()
