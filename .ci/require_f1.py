"""Fail unless the scores on standard input reach an F1: require_f1.py LEAST"""

import json
import sys

f1, least = json.load(sys.stdin)["all"]["f1"], float(sys.argv[1])
print(f"F1 on real recordings: {f1:.3f} (at least {least})")
sys.exit(0 if f1 >= least else 1)
