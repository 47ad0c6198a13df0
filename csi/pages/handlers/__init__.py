"""The pages at artour.web.express. Each module gives ROUTES, which `csi.pages.site` lists."""
