"""One diagnosis: plan the queries, collect the evidence, analyze it and enrich the result."""
