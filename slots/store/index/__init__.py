"""The word index and the vectors of records, and ranked queries over them."""
