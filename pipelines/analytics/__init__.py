"""Why responses end: a report over stored summaries, and live counts over the summary topic."""
