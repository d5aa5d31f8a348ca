"""The fixed-point front end. Every value is an integer; docs/front-end.md has the formats."""
