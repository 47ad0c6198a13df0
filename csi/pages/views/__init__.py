"""The pages at artour.web.express. Each module gives ROUTES, and a SECTION if it is in the navigation."""
