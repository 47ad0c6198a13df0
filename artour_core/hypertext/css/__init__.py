"""As much of CSS as it takes to tell which files a browser will ask for."""
