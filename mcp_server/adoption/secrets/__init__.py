"""Moving the secrets of a client's file into the secret store, and back."""
