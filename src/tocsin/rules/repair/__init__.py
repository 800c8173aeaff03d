"""Plans that span pipelines: which steps they have, and what becomes of each when its turn comes."""
