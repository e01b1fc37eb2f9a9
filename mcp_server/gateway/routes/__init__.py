"""Routes: what each kind of listed name does with a call."""
