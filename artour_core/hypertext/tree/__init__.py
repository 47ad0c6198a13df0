"""Tree queries over HTML and XML: steps, CSS selectors and XPath, joined into pipelines."""
