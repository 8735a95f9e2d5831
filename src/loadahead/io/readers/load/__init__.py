"""Reading the load tables, and joining the readings of each series on a regular grid."""
