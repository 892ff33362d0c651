"""Which tests a side needs run, given the recorded runs of other trees."""
