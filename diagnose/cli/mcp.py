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

    Its two tools only read: diagnose_service_incident and scan_services.
    The sources are fixed here, not by the caller.
    """
    from diagnose.agent.tool import scan_tool_for, tool_for

    loader, options = sources.load(), sources.as_typed()
    assess, scan = tool_for(loader, options), scan_tool_for(loader, options)

    from diagnose.agent.mcp_server import server_for  # Slow to import, so the settings are checked first.

    server_for(assess, scan, use_model=model_choice(use_model, no_model), brief=brief).run()
