"""The model that needs no tuning: a blend of the members in `model.MEMBERS`."""
