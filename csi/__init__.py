"""The client-side interceptor: the browser's proxy, its queue and its pages."""
