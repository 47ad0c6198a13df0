"""The server-side interceptor: fetches from origins on behalf of paired devices."""
