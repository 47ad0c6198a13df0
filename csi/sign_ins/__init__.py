"""Who a site takes each request to be from, within one person's browsers and programs."""
