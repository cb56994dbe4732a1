"""Login through an OpenID Connect provider. Unless one is configured, nothing imports this."""
