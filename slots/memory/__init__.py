"""Operations that tools of several slots share."""
