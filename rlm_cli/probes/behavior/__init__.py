"""Running two versions of a function on the same inputs. In an overlay this package is `_rlm_behavior`."""
