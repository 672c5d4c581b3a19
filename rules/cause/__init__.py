"""Where the fault most likely lies: one file per signal, and the ranking that weighs them."""
