"""What both ends know of how a browser behaves: sites, cookies, forms and uploads."""
