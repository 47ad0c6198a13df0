"""The data agent: looks at pages and files on a schedule, and tells only of what has changed."""
