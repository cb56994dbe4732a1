"""The semantic layer: what metrics, joins, terms and entities mean. It knows nothing of users or languages."""
