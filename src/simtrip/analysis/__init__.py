"""Maps, heat maps and audits."""
