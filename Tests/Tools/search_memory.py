"""Prints each distinct match of a pattern in the writable memory of a process: search_memory.py PID PATTERN."""

import re
import sys

process, pattern = sys.argv[1:]
found = set()
with open(f"/proc/{process}/maps") as maps, open(f"/proc/{process}/mem", "rb", buffering=0) as memory:
    for line in maps:
        addresses, permissions = line.split()[:2]
        start, end = (int(address, 16) for address in addresses.split("-"))
        if permissions.startswith("rw"):
            memory.seek(start)
            found.update(re.findall(pattern.encode(), re.sub(b"\0{64,}", b"\0", memory.read(end - start))))
for match in sorted(found):
    print(match.decode())
