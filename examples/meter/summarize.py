"""Summarizes each file that it is given. It is an ordinary program, and knows nothing of Cordon."""

import sys
from pathlib import Path

import anthropic

client = anthropic.Anthropic()

for name in sys.argv[1:]:
    prompt = f"Summarize this in one sentence:\n\n{Path(name).read_text()}"
    try:
        with client.messages.stream(
            model="claude-haiku-4-5", max_tokens=500, messages=[{"role": "user", "content": prompt}]
        ) as stream:
            print(f"{name}: {stream.get_final_text()}")
    except anthropic.BadRequestError as error:
        sys.exit(f"Stopped at {name}: {error.message}")
