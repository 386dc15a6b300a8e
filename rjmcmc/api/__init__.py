"""One file for each public verb: check the options, call the layers below, return a result."""
