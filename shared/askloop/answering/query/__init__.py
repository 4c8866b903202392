"""Works out what a message asks: small talk, follow-ups, intents and rewrites."""
