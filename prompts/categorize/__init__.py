"""The log categorizer: a model gives each unusual log group a category and a summary."""
