"""Each person's own logins, which are in the store so that every replica has them."""
