"""The portal's first page, and the daily figures behind its charts."""
