"""The pages at artour.web.express, with their styles and scripts."""
