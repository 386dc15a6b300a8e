"""Call MODULE.FUNCTION with a JSON list of arguments, and print what it returns as one line of JSON."""

import json
import sys
from importlib import import_module

module, function = sys.argv[1].split(".")
found = getattr(import_module(f"benchmarks.peers.{module}"), function)(*json.loads(sys.argv[2]))
print("\n" + json.dumps(found, default=lambda array: array.tolist()))
