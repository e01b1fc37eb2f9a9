"""The pages under /logins of an HTTP server, where a person signs in to servers and out of them."""
