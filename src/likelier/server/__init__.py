"""The HTTP server. A request passes `guard`, `app`, `service`, `body` and `scheduler` in turn."""
