"""What every other layer stands on: settings, the store, the clock, the budget and the stop switch."""
