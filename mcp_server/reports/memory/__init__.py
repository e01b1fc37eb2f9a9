"""An owner's view of what is remembered, for `ariel memory` and the page: reading it, and changing it."""
