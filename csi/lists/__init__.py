"""The one reader of lists of addresses, as people save them: text, tables, bookmarks, JSON, feeds and sitemaps."""
