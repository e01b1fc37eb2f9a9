"""All SQL and migrations. Only `model` is cheap to import; the rest loads SQLAlchemy."""
