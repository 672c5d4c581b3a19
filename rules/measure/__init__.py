"""From evidence to facts: rates, onsets and timelines. Nothing here decides."""
